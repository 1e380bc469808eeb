#include <gmock/gmock.h>

#include <random>

#include "format/finished.h"
#include "hsa/hostcall.h"
#include "model/hostcall_listeners.h"
#include "model/open_waits.h"
#include "model/progress.h"
#include "model/trace_state.h"
#include "tests/analysis/trace_script.h"

namespace hsarr::test {
namespace {

using testing::ElementsAre;
using Numbers = std::vector<uint64_t>;

class Model : public testing::Test {
 protected:
  TraceReader& trace() { return trace_ ? *trace_ : trace_.emplace(script.finish()); }

  template <typename Part>
  Part after_all_events(Part part) {
    for (const Event event : trace().events()) part.apply(event);
    return part;
  }

  std::vector<Numbers> reports() {
    std::vector<Numbers> all;
    Progress progress;
    for (const Event event : trace().events()) {
      if (progress.apply(event)) all.push_back(progress.just_finished());
    }
    return all;
  }

  TraceScript script;

 private:
  std::optional<TraceReader> trace_;
};

TEST_F(Model, ThroughCoversOneQueue) {
  const uint64_t left = script.queue(), right = script.queue();
  const uint64_t a = script.dispatch(left), b = script.dispatch(right), c = script.dispatch(left),
                 d = script.dispatch(left);
  script.finished({c});
  script.finished({}, {d});
  EXPECT_THAT(reports(), ElementsAre(Numbers{a, c}, Numbers{d}));
  EXPECT_TRUE(after_all_events(Progress()).is_unfinished(b));
}

TEST_F(Model, ProgressAgreesWithAPlainListOnRandomReports) {
  std::mt19937 random(7);
  const std::array queues{script.queue(), script.queue(), script.queue()};
  std::map<uint64_t, uint64_t> unfinished;  // The queue of each.
  std::vector<Numbers> expected;
  for (int step = 0; step < 600; ++step) {
    if (unfinished.empty() || random() % 3 != 0) {
      const uint64_t queue = queues.at(random() % queues.size());
      unfinished[script.dispatch(queue)] = queue;
      continue;
    }
    const auto chosen = *std::next(unfinished.begin(), random() % unfinished.size());
    const bool through = random() % 2 == 0;
    through ? script.finished({chosen.first}) : script.finished({}, {chosen.first});
    Numbers& covered = expected.emplace_back();
    for (const auto& [operation, queue] : unfinished) {
      if (operation == chosen.first || (through && queue == chosen.second && operation < chosen.first))
        covered.push_back(operation);
    }
    for (const uint64_t operation : covered) unfinished.erase(operation);
  }
  EXPECT_EQ(reports(), expected);
}

TEST_F(Model, AReportThatTakesSeveralEventsIsOne) {
  const uint64_t buffer = script.allocate(64), signal = script.signal();
  Numbers copies(kMostFinished + 1);
  std::ranges::generate(copies, [&] { return script.copy(buffer, buffer + 32, 4, signal); });
  script.finished({}, copies);
  EXPECT_TRUE(reports() == std::vector<Numbers>{copies});
}

TEST_F(Model, WorkThatCanNeverFinishIsNeitherUnfinishedNorReported) {
  const uint64_t queue = script.queue(), buffer = script.allocate(64);
  const uint64_t packet = script.dispatch(queue), copy = script.copy(buffer, buffer + 32, 4, script.signal());
  script.add([&](auto event) { event.setCancel(copy); });
  script.add([&](auto event) { event.setDestroyQueue(queue); });
  script.finished({packet}, {copy});
  EXPECT_THAT(reports(), ElementsAre(Numbers{}));
}

TEST_F(Model, TheListenerIsWhoeverWaitsForTheBuffersDoorbell) {
  const uint64_t doorbell = script.signal(), other = script.signal();
  const uint64_t buffer = script.allocate(4096, schema::Allocation::Kind::HOST);
  script.thread = 2;
  script.begin_wait(doorbell);
  script.thread = 3;
  script.begin_wait(other);
  script.write(buffer, bytes_of(hostcall::Buffer{.doorbell = doorbell}));
  script.add([&](auto event) { event.setHostcallBuffer(buffer); });
  script.write(buffer, bytes_of(hostcall::Buffer{.doorbell = other}));  // Later contents of that memory.
  const HostcallListeners listeners = after_all_events(HostcallListeners(trace()));
  EXPECT_EQ(listeners.doorbell_of(2), doorbell);
  EXPECT_FALSE(listeners.is_listener(3));
}

TEST_F(Model, AListenerIsKnownByTheEndOfItsWaitIfTheStartWasCutOff) {
  const uint64_t doorbell = script.signal(), other = script.signal();
  const uint64_t buffer = script.allocate(4096, schema::Allocation::Kind::HOST);
  script.write(buffer, bytes_of(hostcall::Buffer{.doorbell = doorbell}));
  script.add([&](auto event) { event.setHostcallBuffer(buffer); });
  script.thread = 2;
  script.observe(doorbell);
  script.thread = 3;
  script.observe(other);
  const HostcallListeners listeners = after_all_events(HostcallListeners(trace()));
  EXPECT_TRUE(listeners.is_listener(2));
  EXPECT_FALSE(listeners.is_listener(3));
}

TEST_F(Model, AWaitStaysOpenThroughTimeoutsUntilItsThreadGoesOn) {
  const uint64_t signal = script.signal(), queue = script.queue();
  for (script.thread = 1; script.thread <= 3; ++script.thread) {
    for (int attempt = 0; attempt < 2; ++attempt) {
      script.begin_wait(signal);
      script.add([&](auto event) { event.initObserve().setTimedOut(true); });
    }
    if (script.thread == 2) script.observe(signal);
    if (script.thread == 3) script.dispatch(queue);
  }
  const OpenWaits waits = after_all_events(OpenWaits());
  ASSERT_THAT(waits.by_thread(), ElementsAre(testing::Key(1)));
  const OpenWaits::Wait& wait = waits.by_thread().at(1);
  EXPECT_EQ(wait.way, OpenWaits::Wait::Way::timed_out);
  EXPECT_EQ(wait.last_event, wait.first_event + 2);
}

TEST_F(Model, KnowsWhatIsAliveAndWhatEndedTheRest) {
  const uint64_t kept = script.signal(), destroyed = script.signal(), queue = script.queue();
  script.allocate(4096);
  script.free(script.allocate(8192));
  script.add([&](auto event) { event.setDestroySignal(destroyed); });
  script.add([&](auto event) { event.setDestroyExecutable(TraceScript::kExecutable); });
  const TraceState state = after_all_events(TraceState(trace()));
  EXPECT_TRUE(state.has_signal(kept));
  EXPECT_FALSE(state.has_signal(destroyed));
  EXPECT_EQ(state.destroying_event(ObjectKind::signal, destroyed), state.events() - 3);
  EXPECT_FALSE(state.is_alive(ObjectKind::executable, TraceScript::kExecutable));
  EXPECT_EQ(state.agent_of(queue), TraceScript::kGpu);
  EXPECT_EQ(state.memory_use().device_bytes, 4096U);
}

}  // namespace
}  // namespace hsarr::test
