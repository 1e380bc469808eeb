// A program that the GPU or the host kills leaves a trace that fails, or ends, in the same way.
#include <csignal>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

void expect_reproduced(const Arguments& command, const std::string& kind, const nlohmann::json& dispatch,
                       const Arguments& flags = {}) {
  const Recording recording(command, flags);
  EXPECT_EQ(recording.result.status, 128 + SIGABRT) << recording.result;
  const RunResult result = replay(recording.trace);
  ASSERT_EQ(result.status, 3) << result;
  const nlohmann::json report = result.json();
  EXPECT_EQ(report["reproduced"], true) << result;
  EXPECT_EQ(report["failure"]["kind"], kind) << result;
  EXPECT_EQ(report["failure"]["dispatch"], dispatch) << result;
}

TEST(Failures, MalformedPacketsStopTheQueueAgain) {
  expect_reproduced(scenario("fault_zero_dimensions"), "queue_error", 1);
  expect_reproduced(scenario("fault_uninitialised_field"), "queue_error", 1);
  expect_reproduced(scenario("fault_agent_dispatch_on_gpu"), "queue_error", nullptr);
}

// On a larger GPU, ROCr 6 sets scratch aside beforehand.
TEST(Failures, ScratchRunsOutAgain) {
  expect_reproduced(scenario("fault_scratch_exhausted"), "queue_error", 0, {"--vram", "256"});
}

TEST(Failures, AFaultAfterManyLaunchesNamesTheLast) {
  expect_reproduced(scenario("fault_kernarg_leak") + Arguments{"100"}, "memory_fault", 100);
}

TEST(Failures, ManagedMemoryIsGoneOnceUnmapped) {
  expect_reproduced(scenario("fault_managed_after_free"), "memory_fault", 1, {"--driver", "current"});
}

TEST(Failures, AnUnknownVendorPacketIsRefusedByItsFormat) {
  const RunResult result = replay(Recording(scenario("fault_unknown_vendor_packet")).trace);
  EXPECT_EQ(result.status, 5) << result;
  EXPECT_NE(result.out.find("format 119"), std::string::npos) << result;
}

TEST(Failures, AKilledHostLosesNoPacket) {
  for (const int signal : {SIGKILL, SIGSEGV, SIGABRT, SIGINT}) {
    const Recording recording(scenario("fault_host_killed") + Arguments{std::to_string(signal)});
    EXPECT_EQ(recording.result.status, 128 + signal) << recording.result;
    const RunResult result = replay(recording.trace);
    ASSERT_TRUE(matched(result));
    EXPECT_EQ(result.json()["dispatches"], 3);
  }
}

}  // namespace
}  // namespace hsarr::test
