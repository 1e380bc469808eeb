#include <gmock/gmock.h>

#include "tests/units/pretend_gpu.h"

namespace hsarr::test {
namespace {

using replay::Outcome;
using testing::ElementsAre;
using testing::HasSubstr;

class Scheduling : public testing::Test {
 protected:
  std::optional<replay::Stop> play(const replay::Request& request = {}) {
    if (path.empty()) path = script.finish();
    try {
      PretendReplay(path, request, gpu).run([](Event) {});
    } catch (const replay::Stop& stop) {
      return stop;
    }
    return std::nullopt;
  }

  TraceScript script;
  const uint64_t left = script.queue(), right = script.queue();
  PretendGpu gpu;
  std::string path;
};

TEST_F(Scheduling, RunsOneAtATimeAndTheOldestFirst) {
  const uint64_t a = script.dispatch(right), b = script.dispatch(left), c = script.dispatch(right);
  gpu.behaviours[a].seconds = 40;
  EXPECT_FALSE(play());
  EXPECT_THAT(gpu.ended, ElementsAre(a, b, c));
  EXPECT_EQ(gpu.most_at_once, 1U);
}

TEST_F(Scheduling, RunsQueuesSideBySideIfConcurrent) {
  const uint64_t slow = script.dispatch(left), quick = script.dispatch(right);
  gpu.behaviours[slow].seconds = 40;
  EXPECT_FALSE(play({.schedule = replay::Schedule::concurrent}));
  EXPECT_THAT(gpu.ended, ElementsAre(quick, slow));
}

TEST_F(Scheduling, ParksWhatIsBehindAClosedGateAndRunsTheRest) {
  const uint64_t gate = script.signal(1);
  const uint64_t barrier = script.barrier(left, {gate}), behind = script.dispatch(left), free = script.dispatch(right);
  script.change(gate, 0);
  EXPECT_FALSE(play());
  EXPECT_THAT(gpu.started, ElementsAre(free, barrier, behind));
}

TEST_F(Scheduling, OvertakesAKernelThatWaitsForALaterOne) {
  const uint64_t spinner = script.dispatch(left), releaser = script.dispatch(right);
  gpu.behaviours[spinner].needs = releaser;
  EXPECT_FALSE(play());
  EXPECT_THAT(gpu.ended, ElementsAre(releaser, spinner));
  EXPECT_LT(gpu.seconds, 6U);
}

TEST_F(Scheduling, TakesLongWorkForWaitingOnlyOnADeviceThatCannotTell) {
  const uint64_t slow = script.dispatch(left), quick = script.dispatch(right);
  gpu.behaviours[slow].seconds = 40;
  gpu.can_tell = false;
  EXPECT_FALSE(play());
  EXPECT_THAT(gpu.ended, ElementsAre(quick, slow));
}

TEST_F(Scheduling, CallsStuckWorkAHangAtOnce) {
  const uint64_t stuck = script.dispatch(left);
  script.finished({stuck});
  gpu.behaviours[stuck].needs = PretendGpu::kNever;
  const replay::Stop stop = play().value();
  EXPECT_EQ(stop.outcome, Outcome::hang);
  EXPECT_THAT(stop.failure.message.text(), HasSubstr("though it finished in the recording"));
  EXPECT_LT(gpu.seconds, 6U);
}

TEST_F(Scheduling, CallsWorkThatOutlastsItsTimeoutTooSlowIfItFinishedInTheRecording) {
  const uint64_t slow = script.dispatch(left);
  script.finished({slow});
  gpu.behaviours[slow].seconds = 1000;
  const replay::Stop stop = play({.timeout = 30}).value();
  EXPECT_EQ(stop.outcome, Outcome::unsupported);
  EXPECT_EQ(stop.failure.kind, FindingKind::too_slow);
  EXPECT_EQ(gpu.seconds, 30U);
}

TEST_F(Scheduling, NamesTheSignalThatKeepsADueOperationParked) {
  const uint64_t first = script.signal(1), second = script.signal(1);
  script.barrier(right, {second}, first);
  script.finished({script.barrier(left, {first})});
  const replay::Stop stop = play().value();
  EXPECT_EQ(stop.outcome, Outcome::hang);
  EXPECT_THAT(stop.failure.message.clauses(),
              ElementsAre(HasSubstr("finished in the recording, but here it waits for signal"),
                          HasSubstr("would change it, but it waits for signal"), "no pending work can change it"));
}

TEST_F(Scheduling, BlamesAFaultOnWhatStartedLast) {
  const uint64_t spinner = script.dispatch(left), wild = script.dispatch(right);
  gpu.behaviours = {{spinner, {.needs = wild}}, {wild, {.faults = true}}};
  const replay::Stop stop = play().value();
  EXPECT_EQ(stop.failure.kind, FindingKind::memory_fault);
  EXPECT_EQ(stop.failure.operation, wild);
}

TEST_F(Scheduling, ARandomOrderIsLegalAndFollowsItsSeed) {
  const uint64_t signal = script.signal(1);
  const uint64_t producer = script.dispatch(left, {.completion = signal}), next = script.dispatch(left);
  script.barrier(right, {signal});
  const uint64_t consumer = script.dispatch(right);
  const auto order_of = [&](uint64_t seed) {
    gpu = {};
    EXPECT_FALSE(play({.schedule = replay::Schedule::random, .seed = seed}));
    return gpu.ended;
  };
  std::set<std::vector<uint64_t>> orders;
  for (uint64_t seed = 0; seed < 32; ++seed) orders.insert(order_of(seed));
  const uint64_t barrier = consumer - 1;
  EXPECT_THAT(orders, ElementsAre(ElementsAre(producer, next, barrier, consumer),
                                  ElementsAre(producer, barrier, next, consumer),
                                  ElementsAre(producer, barrier, consumer, next)));
  EXPECT_EQ(order_of(5), order_of(5));
}

}  // namespace
}  // namespace hsarr::test
