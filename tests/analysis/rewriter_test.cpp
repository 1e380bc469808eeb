#include "analysis/reduce/rewriter.h"

#include <gmock/gmock.h>

#include <random>

#include "analysis/reduce/trim.h"
#include "model/order/ordering.h"
#include "tests/analysis/trace_script.h"

namespace hsarr::analysis {
namespace {

using test::TraceScript;

// A trace with only these operations of another.
struct Rewritten {
  Rewritten(const std::string& original, const std::set<uint64_t>& operations) {
    TraceReader trace(original);
    Rewriter rewriter(trace, path);
    walk_steps(trace, steps_of(trace, {}), [&](Event event, uint64_t, const Step* step) {
      step&& operations.contains(step->operation) ? rewriter.keep(event, step->footprint) : rewriter.offer(event, step);
    });
    rewriter.finish();
  }

  size_t count(schema::Event::Which which) const {
    TraceReader trace(path);
    size_t found = 0;
    for (const Event event : trace.events()) found += event.which() == which;
    return found;
  }

  const test::TemporaryDirectory folder;
  const std::string path = folder / "rewritten.hsarr";
};

TEST(Rewriter, LeavesNothingOfWorkThatNoKeptOperationIsOrderedThrough) {
  TraceScript script;
  const uint64_t queue = script.queue(), done = script.signal();
  script.queue();
  std::vector<uint64_t> operations;
  for (int round = 0; round < 100; ++round) {
    script.change(done, 1);
    operations.push_back(script.dispatch(queue, {.kernargs = {script.allocate(4096)}, .completion = done}));
    script.wait(done);
  }
  const Rewritten rewritten(script.finish(), {operations[50]});
  EXPECT_EQ(rewritten.count(schema::Event::PACKET), 1);
  EXPECT_EQ(rewritten.count(schema::Event::OBSERVE), 1);
  EXPECT_EQ(rewritten.count(schema::Event::CREATE_QUEUE), 1);
  EXPECT_EQ(rewritten.count(schema::Event::ALLOCATE), 2);  // Its buffer, and its arguments'.
}

TEST(Rewriter, KeepsAFreedBufferThatAKeptDispatchNames) {
  TraceScript script;
  const uint64_t queue = script.queue(), buffer = script.allocate(4096);
  script.free(buffer);
  const uint64_t dispatch = script.dispatch(queue, {.kernargs = {buffer}});
  EXPECT_EQ(Rewritten(script.finish(), {dispatch}).count(schema::Event::FREE), 1);
}

// As HIP runs a stream's callback.
TEST(Rewriter, KeepsTheStoreThatReleasesWorkWhichTheHostHasPolled) {
  TraceScript script;
  const uint64_t queue = script.queue(), gate = script.signal(), done = script.signal();
  script.barrier(queue, {gate}, done);
  script.observe(done, 1);
  const uint64_t dispatch = script.dispatch(queue);
  script.change(gate, 0);
  EXPECT_EQ(Rewritten(script.finish(), {dispatch}).count(schema::Event::CHANGE_SIGNAL), 1);
}

// Dispatches and copies on three queues, tied together by barriers, reused signals and host waits.
std::vector<uint64_t> add_random_work(TraceScript& script, std::mt19937& random) {
  const std::array queues{script.queue(), script.queue(), script.queue()};
  const uint64_t buffer = script.allocate(4096);
  std::vector<uint64_t> work, pending, spare, awaited;
  const auto completion = [&] {
    if (spare.empty()) return pending.emplace_back(script.signal());
    script.change(pending.emplace_back(spare.back()), 1);
    spare.pop_back();
    return pending.back();
  };
  for (int step = 0; step < 60; ++step) {
    const uint64_t queue = queues[random() % queues.size()];
    const size_t choice = pending.empty() ? 0 : random() % 6;
    const uint64_t signal = pending.empty() ? 0 : pending[random() % pending.size()];
    if (choice <= 2) {
      work.push_back(
          script.dispatch(queue, {.completion = choice == 0 ? completion() : 0, .barrier_bit = random() % 4 != 0}));
    } else if (choice == 3) {
      script.barrier(queue, {awaited.emplace_back(signal)}, random() % 2 != 0 ? completion() : 0);
    } else if (choice == 4) {
      work.push_back(script.copy(buffer, buffer + 8, 8, completion(), {awaited.emplace_back(signal)}));
    } else {
      script.wait(signal);
      std::erase(pending, signal);
      if (std::ranges::count(awaited, signal) == 0) spare.push_back(signal);
    }
  }
  return work;
}

TEST(Rewriter, NeitherLosesNorInventsOrderAmongTheKeptOperations) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    TraceScript script;
    const std::vector<uint64_t> work = add_random_work(script, random);
    std::set<uint64_t> kept;
    std::ranges::sample(work, std::inserter(kept, kept.end()), 2 + random() % 5, random);
    TraceReader original(script.finish());
    const Rewritten rewritten(original.path(), kept);
    TraceReader smaller(rewritten.path);

    const Ordering before(original), after(smaller);
    for (const uint64_t first : kept) {
      for (const uint64_t second : kept) {
        ASSERT_EQ(after.before(first, second), before.before(first, second))
            << "round " << round << ": " << first << " and " << second;
      }
    }
  }
}

TEST(Cut, TakesInWorkThatStillWaitsAtItsEdges) {
  TraceScript script;
  const uint64_t queue = script.queue(), gate = script.signal();
  script.dispatch(queue);
  script.barrier(queue, {gate});
  for (int held = 0; held < 3; ++held) script.dispatch(queue);
  script.change(gate, 0);
  script.dispatch(queue);
  TraceReader trace(script.finish());
  EXPECT_EQ(find_cut(trace, {0, 1}).dispatches, (Range{0, 1}));
  EXPECT_EQ(find_cut(trace, {2, 3}).dispatches, (Range{1, 4}));
  EXPECT_EQ(find_cut(trace, {4, 5}).dispatches, (Range{4, 5}));
}

}  // namespace
}  // namespace hsarr::analysis
