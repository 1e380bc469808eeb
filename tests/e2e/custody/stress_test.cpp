// Recording adds no hang to a program whose GPU stops, and keeps up with work that shares one signal.
#include <gmock/gmock.h>

#include <csignal>

#include "hsarr/replay.h"
#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

Arguments stress(const Arguments& scenario) { return Arguments{built("tests/programs/stress_scenarios")} + scenario; }

void expect_recorded_fault(const Recording& recording, int status) {
  ASSERT_EQ(recording.result.status, status) << recording.result;
  const RunResult result = replay(recording.trace);
  EXPECT_EQ(result.json()["outcome"], "fault") << result;
  EXPECT_EQ(result.json()["reproduced"], true) << result;
}

class StoppedGpu : public testing::TestWithParam<Arguments> {};

TEST_P(StoppedGpu, AFaultStillAbortsAProgramThatAllocates) {
  expect_recorded_fault(Recording(stress({"allocate_during_fault"}), GetParam()), 128 + SIGABRT);
}

TEST_P(StoppedGpu, AProgramThatHandlesItsFaultGoesOn) {
  expect_recorded_fault(Recording(stress({"allocate_after_handled_fault"}), GetParam()), 0);
}

INSTANTIATE_TEST_SUITE_P(Modes, StoppedGpu,
                         testing::Values(Arguments{}, Arguments{"--checkpoints"}, Arguments{"--window", "8K"}),
                         [](const auto& test) { return test.param.empty() ? "plain" : test.param[0].substr(2); });

TEST(HungGpu, ACopyOfTheRecordersIsGivenUp) {
  expect_recorded_fault(Recording(stress({"allocate_before_fault_is_reported"})), 128 + SIGABRT);
}

TEST(HungGpu, CheckpointsWaitForItOnce) {
  EXPECT_TRUE(passed(Recording(stress({"launch_behind_hung_kernel"}), {"--checkpoints"}).result));
}

// The runtime's blocking copy takes such memory for the host's, and gives zeros.
TEST(FullMappedVram, IsReallyReadForCheckpoints) {
  const Recording recording(scenario("vmem"), on_runtime("6.3.3") + Arguments{"--checkpoints"});
  ASSERT_TRUE(passed(recording.result));
  EXPECT_TRUE(matched(replay(recording.trace, on_runtime("6.3.3"))));
}

// So many numbers do not fit into one event.
TEST(SharedSignal, MayCountMorePacketsThanAnEventCouldList) {
  const Recording recording(stress({"barriers_on_one_signal", "100000"}));
  ASSERT_TRUE(passed(recording.result));
  EXPECT_EQ(run_hsarr({"info", "--json", recording.trace}).json()["complete"], true);
}

// Looking through all unfinished packets at each one would outlast the test.
TEST(SharedSignal, MayBeAwaitedFromTheStart) {
  EXPECT_TRUE(passed(Recording(stress({"fan_in_on_one_signal", "130000"})).result));
}

TEST(SharedSignal, MayCountAnyWork) {
  for (const Arguments& scenario :
       {Arguments{"barriers_on_one_signal", "5000", "ordered", "polled"},
        Arguments{"dispatches_on_one_signal", "2000", "polled"}, Arguments{"copies_on_one_signal", "9000"}}) {
    const Recording recording(stress(scenario));
    ASSERT_TRUE(passed(recording.result));
    EXPECT_TRUE(matched(replay(recording.trace)));
  }
}

TEST(Sync, AFailureIsReported) {
  for (const std::string call : {"fsync", "fdatasync", "msync"}) {
    const Recording recording(
        scenario("dispatch"), {"--sync"},
        {.environment = {"LD_PRELOAD=" + built("tests/e2e/custody/libfailing_sync.so"), "FAILING_SYNC=" + call}});
    EXPECT_EQ(recording.result.status, 125) << recording.result;
    EXPECT_EQ(recording.result.out, "PASS dispatch\n");
    EXPECT_THAT(recording.result.err, testing::ContainsRegex("cannot sync .*: Input/output error"));
  }
}

TEST(PublicReplay, ReturnsToAHostThatIgnoresItsChildren) {
  const Recording recording(scenario("dispatch"));
  const auto before = std::signal(SIGCHLD, SIG_IGN);
  EXPECT_EQ(replay_trace(recording.trace, {"--device", "emulator"}).outcome, "match");
  std::signal(SIGCHLD, before);
}

}  // namespace
}  // namespace hsarr::test
