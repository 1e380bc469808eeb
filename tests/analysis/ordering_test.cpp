#include "model/order/ordering.h"

#include <gtest/gtest.h>

#include <bitset>
#include <random>

#include "tests/analysis/trace_script.h"

namespace hsarr::test {
namespace {

class OrderingTest : public testing::Test {
 protected:
  bool before(uint64_t first, uint64_t second, Evidence evidence = Evidence::all) {
    if (path.empty()) path = script.finish();
    TraceReader trace(path);
    return Ordering(trace, evidence).before(first, second);
  }

  TraceScript script;
  const uint64_t one = script.queue();
  const uint64_t two = script.queue();
  const uint64_t done = script.signal();
  std::string path;
};

TEST_F(OrderingTest, OnlyTheBarrierBitOrdersOneQueue) {
  const uint64_t a = script.dispatch(one);
  const uint64_t b = script.dispatch(one, {.barrier_bit = false});
  const uint64_t c = script.dispatch(one);
  const uint64_t d = script.dispatch(one, {.barrier_bit = false});
  EXPECT_FALSE(before(a, b));
  EXPECT_TRUE(before(a, c) && before(b, c) && before(b, d));
  EXPECT_FALSE(before(c, d) || before(c, a) || before(a, a));
}

TEST_F(OrderingTest, ABarrierOrdersTwoQueues) {
  const uint64_t earlier = script.dispatch(one);
  const uint64_t producer = script.dispatch(one, {.completion = done});
  const uint64_t later = script.dispatch(one);
  const uint64_t hasty = script.dispatch(two);
  script.barrier(two, {done});
  const uint64_t consumer = script.dispatch(two, {.barrier_bit = false});
  EXPECT_TRUE(before(producer, consumer) && before(earlier, consumer));
  EXPECT_FALSE(before(later, consumer) || before(producer, hasty));
}

TEST_F(OrderingTest, TheProducerMayBeSubmittedLast) {
  script.barrier(two, {done});
  const uint64_t consumer = script.dispatch(two);
  const uint64_t producer = script.dispatch(one, {.completion = done});
  EXPECT_TRUE(before(producer, consumer));
  EXPECT_FALSE(before(consumer, producer));
}

TEST_F(OrderingTest, ABarrierOrPromisesOnlyWhatBothSidesDo) {
  const uint64_t other = script.signal();
  const uint64_t common = script.dispatch(one);
  const uint64_t left = script.dispatch(one, {.completion = done});
  const uint64_t right = script.dispatch(one, {.completion = other, .barrier_bit = false});
  script.barrier(two, {done, other}, 0, HSA_PACKET_TYPE_BARRIER_OR);
  const uint64_t consumer = script.dispatch(two);
  EXPECT_TRUE(before(common, consumer));
  EXPECT_FALSE(before(left, consumer) || before(right, consumer));
}

TEST_F(OrderingTest, ABarrierValueCountsCompletions) {
  const uint64_t counter = script.signal(3);
  const uint64_t a = script.dispatch(one, {.completion = counter});
  const uint64_t b = script.dispatch(one, {.completion = counter});
  const uint64_t c = script.dispatch(one, {.completion = counter});
  const std::array<uint64_t, 8> below_two = {2 << 16, counter, 2, UINT64_MAX, HSA_SIGNAL_CONDITION_LT};
  script.packet(two, bytes_of(below_two));
  const uint64_t consumer = script.dispatch(two);
  EXPECT_TRUE(before(a, consumer) && before(b, consumer));
  EXPECT_FALSE(before(c, consumer));
}

TEST_F(OrderingTest, AWaitIsEnforcedAndAPollIsNot) {
  const uint64_t polled = script.signal();
  const uint64_t a = script.dispatch(one, {.completion = done});
  const uint64_t b = script.dispatch(one, {.completion = polled});
  script.observe(done, 1);
  const uint64_t early = script.dispatch(two);
  script.wait(done);
  script.observe(polled);
  const uint64_t late = script.dispatch(two);
  EXPECT_FALSE(before(a, early));
  EXPECT_TRUE(before(a, late, Evidence::enforced) && before(b, late));
  EXPECT_FALSE(before(b, late, Evidence::enforced));
}

TEST_F(OrderingTest, AnotherThreadsWaitIsNotEnforcedUnlessASignalPassesItOn) {
  const uint64_t handed_over = script.signal();
  const uint64_t a = script.dispatch(one, {.completion = done});
  script.wait(done);
  script.change(handed_over, 0);
  script.thread = 2;
  const uint64_t b = script.dispatch(two);
  script.wait(handed_over);
  const uint64_t c = script.dispatch(two);
  EXPECT_TRUE(before(a, b));
  EXPECT_FALSE(before(a, b, Evidence::enforced));
  EXPECT_TRUE(before(a, c, Evidence::enforced));
}

TEST_F(OrderingTest, AReusedSignalStandsForItsLatestOperation) {
  script.dispatch(one, {.completion = done});
  script.wait(done);
  script.change(done, 1);
  const uint64_t second = script.dispatch(one, {.completion = done});
  const uint64_t early = script.dispatch(two);
  script.wait(done);
  const uint64_t late = script.dispatch(two);
  EXPECT_FALSE(before(second, early));
  EXPECT_TRUE(before(second, late));
}

TEST_F(OrderingTest, CopiesAreOrderedByDependenciesOrByBlocking) {
  const uint64_t buffer = script.allocate(64);
  const uint64_t blocking = script.copy(buffer, buffer + 32, 8);
  const uint64_t first = script.copy(buffer, buffer + 32, 8, done);
  const uint64_t independent = script.copy(buffer, buffer + 32, 8, script.signal());
  const uint64_t dependent = script.copy(buffer, buffer + 32, 8, script.signal(), {done});
  EXPECT_TRUE(before(blocking, first, Evidence::enforced) && before(first, dependent));
  EXPECT_FALSE(before(first, independent) || before(independent, dependent));
}

TEST_F(OrderingTest, WorkThatWasSeenToFinishPassedItsBarrier) {
  script.barrier(one, {script.signal()});
  const uint64_t released = script.dispatch(one, {.completion = done});
  script.add([&](auto event) { event.initFinished().setThrough({released}); });
  script.wait(done);
  EXPECT_TRUE(before(released, script.dispatch(two)));
}

// The expected answer comes from a graph with a start and an end for each operation.
TEST(OrderingOfRandomWork, EqualsTheTransitiveClosure) {
  constexpr size_t kOperations = 60;
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    TraceScript script;
    const std::array queues = {script.queue(), script.queue(), script.queue()};
    struct Node {
      uint64_t number, signal;
      size_t queue;
      bool is_barrier;
      std::bitset<kOperations> earlier;
    };
    std::vector<Node> nodes;
    std::bitset<kOperations> seen;
    const auto finished = [&](size_t i) { return std::bitset(nodes[i].earlier).set(i); };
    while (nodes.size() < kOperations) {
      const size_t other = nodes.empty() ? 0 : random() % nodes.size();
      const unsigned choice = nodes.empty() ? 0 : random() % 9;
      if (choice == 8) {
        script.wait(nodes[other].signal);
        seen |= finished(other);
        continue;
      }
      Node node{0, script.signal(), choice == 7 ? queues.size() : random() % queues.size(), choice == 5 || choice == 6,
                seen};
      const bool barrier_bit = node.is_barrier || choice < 2;
      if (choice >= 5) node.earlier |= finished(other);
      for (size_t i = 0; i < nodes.size() && choice != 7; ++i) {
        if (nodes[i].queue == node.queue)
          node.earlier |= barrier_bit || nodes[i].is_barrier ? finished(i) : nodes[i].earlier;
      }
      node.number = choice == 7 ? script.copy(0, 0, 0, node.signal, {nodes[other].signal})
                    : node.is_barrier
                        ? script.barrier(queues[node.queue], {nodes[other].signal}, node.signal)
                        : script.dispatch(queues[node.queue], {.completion = node.signal, .barrier_bit = barrier_bit});
      nodes.push_back(node);
    }
    TraceReader trace(script.finish());
    const Ordering ordering(trace);
    for (size_t i = 0; i < kOperations; ++i) {
      for (const Node& node : nodes) {
        if (nodes[i].is_barrier || node.is_barrier) continue;
        ASSERT_EQ(ordering.before(nodes[i].number, node.number), node.earlier[i]) << "seed " << seed;
      }
    }
  }
}

TEST(PlaceSet, StaysSmallByClaimingMoreButNeverLess) {
  PlaceSet set;
  for (uint64_t place = 0; place < 10'000; place += 2) set.add(place);
  for (uint64_t place = 0; place < 10'000; place += 2) ASSERT_TRUE(set.contains(place));
  EXPECT_TRUE(set.contains(1));
  EXPECT_FALSE(set.contains(10'000));
}

}  // namespace
}  // namespace hsarr::test
