// Recording on a ROCr with the newest calls, which tests/programs/hsa/newer_runtime.cpp plays, and replaying without
// them.
#include <gmock/gmock.h>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;
using testing::Not;

RunOptions on_newer_runtime(const Arguments& more = {}) {
  const std::string library = built("tests/programs/libnewer_runtime.so");
  return {Arguments{"LD_PRELOAD=" + library, "HSA_TOOLS_LIB=" + library} + more};
}

struct NewerRecording : Recording {
  explicit NewerRecording(const Arguments& command, const Arguments& flags = {}, const Arguments& environment = {})
      : Recording(command, flags + Arguments{"--driver", "current"}, on_newer_runtime(environment)) {}
};

std::string dump_of(const std::string& trace) { return run_hsarr({"dump", "--json", trace}).out; }

class NewerCalls : public testing::TestWithParam<const char*> {};

TEST_P(NewerCalls, ReplayOnARuntimeThatLacksThem) {
  const NewerRecording recording(scenario(GetParam()));
  ASSERT_TRUE(passed(recording.result));
  EXPECT_TRUE(matched(replay(recording.trace)));
  EXPECT_TRUE(matched(replay(recording.trace, {"--schedule", "random", "--repeat", "2"})));
  const RunResult checked = run_hsarr({"check", recording.trace});
  EXPECT_EQ(checked.status, 0) << checked;
  EXPECT_EQ(run_hsarr({"diff", recording.trace, recording.trace}).status, 0);
}

INSTANTIATE_TEST_SUITE_P(Quick, NewerCalls,
                         testing::Values("queue_descriptors", "signal_descriptors", "cooperative_queues",
                                         "batch_copies", "batch_rectangles", "batch_swaps", "batch_indirect",
                                         "batch_refused", "reserved_managed", "discarded_managed", "other_newer_calls"),
                         [](const auto& info) { return info.param; });

TEST(NewerRuntime, HipsKernelsAreRecordedWithTheirRingsInHostMemory) {
  const Arguments command = workload("stream_pipeline");
  EXPECT_THAT(run_hsarr(Arguments{"emulate", "--"} + command, on_newer_runtime()).out, HasSubstr("a ring in VRAM"));
  const NewerRecording recording(command);
  ASSERT_TRUE(passed(recording.result));
  EXPECT_THAT(recording.result.out, Not(HasSubstr("a ring in VRAM")));
  EXPECT_EQ(recording.result.err, "hsarr: recorded " + recording.trace + "\n");
  EXPECT_THAT(dump_of(recording.trace), HasSubstr("hsa_amd_queue_create"));
  const RunResult replayed = replay(recording.trace);
  ASSERT_TRUE(matched(replayed));
  EXPECT_GT(replayed.json()["dispatches"], 0);
}

TEST(NewerRuntime, AQueueKeepsItsSizePriorityAndComputeUnits) {
  const NewerRecording recording(scenario("queue_descriptors"));
  const std::string again = recording.folder / "again.hsarr";
  ASSERT_TRUE(matched(replay(recording.trace, {"-o", again})));
  EXPECT_THAT(dump_of(again),
              testing::AllOf(HasSubstr(R"("size":128)"), HasSubstr("HSA_AMD_QUEUE_PRIORITY_HIGH"), HasSubstr("0xf0f")));
}

TEST(NewerRuntime, AQueuesErrorReachesItsCallbackAndTheTrace) {
  const NewerRecording recording(scenario("queue_descriptor_callback"));
  ASSERT_TRUE(passed(recording.result));
  EXPECT_EQ(replay(recording.trace).json()["reproduced"], true);
}

TEST(NewerRuntime, TheRealDoorbellIsNotGivenOut) {
  const NewerRecording recording(scenario("doorbell_id"));
  EXPECT_THAT(recording.result.out, HasSubstr("doorbell refused"));
  EXPECT_THAT(recording.result.err, HasSubstr("the address of a queue's doorbell"));
  EXPECT_TRUE(matched(replay(recording.trace)));
}

TEST(NewerRuntime, EachNewSlotIsRecordedUnderItsName) {
  const std::string dump = dump_of(NewerRecording(scenario("other_newer_calls")).trace);
  size_t at = 0;
  for (const std::string name :
       {"signal_get_event_id", "external_semaphore_handle_open", "queue_wait_external_semaphore",
        "queue_signal_external_semaphore", "external_semaphore_handle_close", "vmem_export_fabric_handle",
        "vmem_import_fabric_handle", "image_create_v2", "interop_map_buffer_with_size"}) {
    at = dump.find("\"hsa_amd_" + name + "\"", at);
    ASSERT_NE(at, std::string::npos) << name;
  }
}

TEST(NewerRuntime, FreeingItsReservationEndsManagedMemory) {
  const RunResult result = replay(NewerRecording(scenario("fault_reserved_managed_after_free")).trace);
  EXPECT_EQ(result.json()["reproduced"], true) << result;
  EXPECT_THAT(result.out, HasSubstr("freed"));
}

TEST(NewerRuntime, TracesWithBatchesCanBeCutAndExported) {
  for (const char* name : {"batch_copies", "batch_swaps", "batch_indirect"}) {
    SCOPED_TRACE(name);
    const NewerRecording recording(scenario(name));
    const std::string part = recording.folder / "part.hsarr";
    for (const char* dependencies : {"accesses", "pointers"}) {
      const RunResult trimmed = run_hsarr({"trim", recording.trace, "-o", part, "--dispatches", "1-1", "--dependencies",
                                           dependencies, "--device", "emulator"});
      ASSERT_EQ(trimmed.status, 0) << trimmed;
      EXPECT_TRUE(matched(replay(part))) << dependencies;
    }
    EXPECT_TRUE(matched(replay(recording.trace, {"--check", "races"})));
    EXPECT_EQ(
        run_hsarr({"export", "--format", "perfetto", recording.trace, "-o", recording.folder / "timeline"}).status, 0);
  }
}

TEST(NewerRuntime, AWindowMayOpenBetweenBatches) {
  const NewerRecording recording(scenario("batch_rounds"), {"--window", "256K"});
  ASSERT_TRUE(passed(recording.result));
  const RunResult result = replay(recording.trace);
  ASSERT_TRUE(matched(result));
  EXPECT_LT(result.json()["dispatches"], 40);
}

TEST(NewerRuntime, AFaultAfterBatchesIsMinimised) {
  const NewerRecording recording(scenario("batch_rounds") + Arguments{"1"});
  const std::string small = recording.folder / "small.hsarr";
  ASSERT_EQ(run_hsarr({"minimize", recording.trace, "-o", small, "--device", "emulator"}).status, 0);
  EXPECT_EQ(run_hsarr({"info", "--json", small}).json()["dispatches"], 1);
  EXPECT_EQ(replay(small).json()["reproduced"], true);
}

TEST(NewerRuntime, WhatIsNotRecordedMarksTheTrace) {
  using Case = std::pair<const char*, const char*>;
  for (const auto& [name, cause] :
       {Case{"unknown_function", "function 93 of ROCr's AMD table"}, Case{"unknown_queue", "used a GPU queue"},
        Case{"unknown_doorbell", "used a GPU queue"}, Case{"unknown_engine", "a queue for a copy engine"},
        Case{"unknown_batch_operation", "waits for or signals a word"}}) {
    SCOPED_TRACE(name);
    const NewerRecording recording(scenario(name));
    ASSERT_TRUE(passed(recording.result));
    EXPECT_THAT(recording.result.err, testing::AllOf(HasSubstr("cannot be replayed"), HasSubstr(cause)));
    EXPECT_THAT(run_hsarr({"info", recording.trace}).out, HasSubstr(cause));
    const nlohmann::json report = replay(recording.trace).json();
    EXPECT_EQ(report["outcome"], "unsupported");
    EXPECT_THAT(report["failure"]["message"].get<std::string>(), HasSubstr(cause));
  }
}

TEST(NewerRuntime, WhatStopsARecordingIsToldEverywhere) {
  using Case = std::pair<std::string, const char*>;
  for (const auto& [oddity, cause] :
       {Case{"next_major", "AMD table has version 3"},
        Case{"no_soft_queues", "hsa_soft_queue_create gave HSA_STATUS_ERROR_OUT_OF_RESOURCES"}}) {
    const TemporaryDirectory folder;
    const NewerRecording recording(scenario("dispatch"), {},
                                   {"NEWER_RUNTIME=" + oddity, "HSARR_LOG=" + folder / "log"});
    EXPECT_THAT(recording.result.out, HasSubstr("PASS"));
    EXPECT_EQ(recording.result.status, 125);
    EXPECT_THAT(recording.result.err, HasSubstr(cause));
    EXPECT_THAT(run_hsarr({"info", recording.trace}).out, HasSubstr(cause));
    EXPECT_THAT(read_file(folder / "log"), HasSubstr(cause));
  }
}

TEST(NewerRuntime, ATraceFromUnknownTablesIsUnsupported) {
  const NewerRecording recording(scenario("dispatch"), {}, {"NEWER_RUNTIME=next_major"});
  EXPECT_EQ(replay(recording.trace).json()["outcome"], "unsupported");
}

TEST(FullNewerRuntime, Hip6IsRecordedThroughTheNewQueues) {
  const NewerRecording recording(workload("stream_pipeline", "hip6"));
  ASSERT_TRUE(passed(recording.result));
  EXPECT_THAT(dump_of(recording.trace), HasSubstr("hsa_amd_queue_create"));
  EXPECT_TRUE(matched(replay(recording.trace, on_runtime("6.3.3"))));
}

}  // namespace
}  // namespace hsarr::test
