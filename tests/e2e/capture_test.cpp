// What recording promises beyond a matching replay.
#include <gmock/gmock.h>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

// The real driver would evict every queue. tests/emulator shows that the emulator does report such a change.
TEST(Capture, NeverChangesTheProtectionOfPinnedMemory) {
  for (const Arguments& command : {workload("zero_copy"), scenario("locked_unaligned"), scenario("bar_stores")}) {
    const RunResult recorded = Recording(command).result;
    EXPECT_TRUE(passed(recorded));
    EXPECT_EQ(recorded.err.find("hsarr emulator:"), std::string::npos) << recorded;
  }
}

TEST(Capture, FoldsAMillionPolls) {
  const Recording polling(scenario("polling"));
  ASSERT_TRUE(passed(polling.result));
  EXPECT_LT(run_hsarr({"info", "--json", polling.trace}).json()["events"], 300);
}

TEST(Capture, CountsProbesOfSymbols) {
  const Recording recording(scenario("symbol_probes"));
  ASSERT_TRUE(passed(recording.result));
  const nlohmann::json info = run_hsarr({"info", "--json", recording.trace}).json();
  EXPECT_GT(info["calls"], 1000);
  EXPECT_LT(info["events"], 700);
}

TEST(Capture, NotesAPointerToPlainMemory) {
  const RunResult result = replay(Recording(scenario("fault_plain_pointer")).trace);
  EXPECT_EQ(result.status, 3) << result;
  EXPECT_THAT(result.json()["notes"].dump(), testing::HasSubstr("mix_words was given a pointer to host memory"));
}

TEST(Capture, NotesAPointerInAStructureThatAKernelFaultedOn) {
  const RunResult result = replay(Recording(scenario("plain_memory_by_value")).trace);
  EXPECT_EQ(result.json()["outcome"], "fault") << result;
  EXPECT_THAT(result.json()["notes"].dump(), testing::HasSubstr("add_one was given a pointer to host memory"));
}

TEST(Capture, WithXnackPlainMemoryIsUnsupportedAndNoFault) {
  const Recording recording(scenario("plain_memory_by_value"), {}, {{"HSA_XNACK=1"}});
  ASSERT_TRUE(passed(recording.result));
  EXPECT_THAT(recording.result.err, testing::HasSubstr("add_one was given a pointer to host memory"));
  const RunResult result = replay(recording.trace);
  EXPECT_EQ(result.json()["outcome"], "unsupported") << result;
  EXPECT_THAT(result.json()["failure"]["message"].get<std::string>(), testing::HasSubstr("ran with XNACK"));
}

TEST(Capture, CodeForXnackReplaysInThatModeAndNamesItInAnother) {
  const Recording recording(scenario("xnack_code"), {}, {{"HSA_XNACK=1"}});
  ASSERT_TRUE(passed(recording.result));
  EXPECT_TRUE(matched(replay(recording.trace)));
  const RunResult without = run_hsarr({"replay", "--device", "emulator", recording.trace}, {{"HSA_XNACK=0"}});
  EXPECT_THAT(without.out,
              testing::AllOf(testing::HasSubstr("has code for xnack+"), testing::Not(testing::HasSubstr("newer"))));
}

TEST(Capture, LeavesAPoolOfKernargsReadableAndStillSeesStoresToIt) {
  const Recording recording(scenario("kernarg_pool_in_vram"));
  ASSERT_TRUE(passed(recording.result));
  EXPECT_THAT(recording.result.out, testing::HasSubstr("between launches the pool is r--"));
  EXPECT_TRUE(matched(replay(recording.trace)));
}

TEST(Capture, CheckpointsReleaseToTheSystem) {
  const RunOptions with_tool{{"HSA_TOOLS_LIB=" + built("tests/programs/libother_tool.so")}};
  EXPECT_THAT(Recording(scenario("agent_scope"), {}, with_tool).result.out, testing::HasSubstr("does not release"));
  EXPECT_EQ(Recording(scenario("agent_scope"), {"--checkpoints"}, with_tool).result.out,
            "tool saw a dispatch\nPASS agent_scope\n");
}

TEST(Capture, AndReplayWriteToTheDebugLog) {
  const TemporaryDirectory folder;
  const RunOptions logging{{"HSARR_LOG=" + folder / "log"}};
  const Recording recording(scenario("bar_bulk"), {}, logging);
  ASSERT_TRUE(matched(run_hsarr({"replay", "--json", "--device", "emulator", recording.trace}, logging)));
  const std::string log = read_file(folder / "log");
  for (const char* line : {"capture: ROCr's AMD table has version", "capture: agent", "capture: its pool",
                           "capture: queue", "the guard has taken fault 1,", "for the GPU to read VRAM into",
                           "record: process", "addresses are reserved", "replay: the outcome is match"}) {
    EXPECT_THAT(log, testing::HasSubstr(line));
  }
}

TEST(Capture, WithSyncStillMatches) { EXPECT_TRUE(matched(replay(Recording(scenario("dispatch"), {"--sync"}).trace))); }

TEST(Capture, SuppliesNothingToAProgramThatWaitsBeforeItWrites) {
  EXPECT_EQ(replay(Recording(workload("zero_copy")).trace).json()["supplied_bytes"], 0);
}

void record_and_replay_random_memory(const std::string& build) {
  using Case = std::pair<const char*, const char*>;
  for (const auto& [threads, driver] :
       {Case{"1", "basic"}, Case{"3", "basic"}, Case{"1", "current"}, Case{"3", "current"}}) {
    const Recording recording({built("tests/programs/" + build + "/random_memory"), threads, threads},
                              {"--driver", driver});
    ASSERT_TRUE(passed(recording.result));
    EXPECT_TRUE(matched(replay(recording.trace))) << threads << " threads, driver " << driver;
  }
}

TEST(Capture, TellsHostFromDeviceInRandomPrograms) { record_and_replay_random_memory("hip5"); }
TEST(FullCapture, TellsHostFromDeviceInRandomProgramsUnderHip6) { record_and_replay_random_memory("hip6"); }

TEST(Capture, HoldsAllTheOrderThatOtherSchedulesNeed) {
  for (const Arguments& command : {workload("stream_pipeline"), scenario("signal_reuse"), scenario("full_ring"),
                                   scenario("blocking_copies"), hip_scenario("polls_instead_of_waiting")}) {
    const Recording recording(command);
    for (const char* schedule : {"concurrent", "random"}) {
      EXPECT_TRUE(matched(replay(recording.trace, {"--schedule", schedule, "--repeat", "3"})));
    }
  }
}

TEST(Capture, OfAReplayLetsItAnswerKernelsThatCallTheHost) {
  for (const Arguments& command : {hip_scenario("device_malloc"), workload("device_printf")}) {
    const Recording original(command);
    const std::string again = original.folder / "again.hsarr";
    ASSERT_TRUE(matched(replay(original.trace, {"-o", again, "--timeout", "10"})));
    EXPECT_TRUE(matched(replay(again, {"--timeout", "10"})));
  }
}

TEST(Capture, OfAReplayHasCheckpointsAndMatches) {
  const Recording original(workload("linked_list"));
  const std::string again = original.folder / "again.hsarr";
  const RunResult first = replay(original.trace, {"-o", again});
  const RunResult second = replay(again);
  ASSERT_TRUE(matched(first));
  ASSERT_TRUE(matched(second));
  EXPECT_EQ(second.json()["dispatches"], first.json()["dispatches"]);
  EXPECT_GT(second.json()["checks"]["passed"], first.json()["checks"]["passed"]);
}

}  // namespace
}  // namespace hsarr::test
