// Who wrote host memory, and which host memory a recording sees at all.

#include <gmock/gmock.h>

#include "format/trace_reader.h"
#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

Arguments host_program(const Arguments& scenario) { return Arguments{built("tests/programs/host_memory")} + scenario; }

Arguments careless() { return {"--runtime", built("tests/programs/regressions/careless_runtime.lib")}; }

RunOptions harming(const std::string& harm, unsigned dispatch = 0) {
  return {.environment = {"HARM=" + harm, "HARMED_DISPATCH=" + std::to_string(dispatch)}};
}

testing::AssertionResult diverges(const std::string& trace, const RunOptions& harm) {
  const RunResult result = run_hsarr(Arguments{"replay", trace, "--json", "--device", "emulator"} + careless(), harm);
  if (result.status == 1 && result.json()["outcome"] == "diverged") return testing::AssertionSuccess();
  return testing::AssertionFailure() << harm.environment[0] << ": " << result;
}

// To the inner hsarr, the emulator is a GPU like any other, and gives no receipts.
RunResult on_gpu(const Arguments& command, const RunOptions& options = {}) {
  return run_hsarr(Arguments{"emulate", "--", built("bin/hsarr")} + command + Arguments{"--json", "--device", "gpu"},
                   options);
}

std::string name_of(const testing::TestParamInfo<Arguments>& info) {
  std::string name;
  for (const std::string& word : info.param) name += (name.empty() ? "" : "_") + word;
  return name;
}

class HostResults : public testing::TestWithParam<Arguments> {};

TEST_P(HostResults, MatchUnlessAKernelOwesSome) {
  const Recording recording(host_program(Arguments{"results"} + GetParam()), {"--driver", "current"});
  ASSERT_TRUE(passed(recording.result));
  EXPECT_TRUE(matched(replay(recording.trace)));
  EXPECT_TRUE(diverges(recording.trace, harming("shrink")));
}

INSTANTIATE_TEST_SUITE_P(, HostResults,
                         testing::Values(Arguments{"pinned", "sleeps"}, Arguments{"pinned", "blocks"},
                                         Arguments{"pinned", "queries"}, Arguments{"pinned", "has_thread"},
                                         Arguments{"managed", "waits"}, Arguments{"managed", "computes"},
                                         Arguments{"registered", "computes"}),
                         name_of);

size_t writes_by(schema::Write::Writer writer, const Recording& recording) {
  TraceReader trace(recording.trace);
  size_t count = 0;
  for (const Event event : trace.events()) count += event.isWrite() && event.getWrite().getWriter() == writer;
  return count;
}

// The host reads results while the kernel writes them, unless the kernel is over before its launch has returned.
std::unique_ptr<Recording> recording_with_unknown_writer() {
  for (int attempt = 0; attempt < 10; ++attempt) {
    auto recording = std::make_unique<Recording>(host_program({"results", "pinned", "computes"}));
    if (writes_by(schema::Write::Writer::DEVICE, *recording) == 0) return recording;
  }
  throw std::runtime_error("the recorder knew who wrote the results in every recording");
}

TEST(UnknownWriter, CoversForNoHarmOnTheEmulator) {
  const auto made = recording_with_unknown_writer();
  const Recording& recording = *made;
  for (const char* harm : {"drop", "redirect", "undo", "flip"}) EXPECT_TRUE(diverges(recording.trace, harming(harm)));

  const RunResult tested =
      run_hsarr(Arguments{"test", recording.trace, "--device", "emulator"} + careless(), harming("shrink"));
  EXPECT_EQ(tested.status, 1) << tested;
  EXPECT_THAT(tested.out, HasSubstr("reached the GPU with another packet"));
}

TEST(UnknownWriter, LeavesAReplayOnAGpuUnverifiedUntilAGoodRuntimeIsGiven) {
  const auto recording = recording_with_unknown_writer();
  const Arguments command = Arguments{"test", recording->trace} + careless();
  const RunResult alone = on_gpu(command, harming("shrink"));
  ASSERT_EQ(alone.status, 1) << alone;
  const nlohmann::json verdict = alone.json()["traces"][0];
  EXPECT_EQ(verdict["outcome"], "unverified");
  EXPECT_GT(verdict["doubtful_bytes"], 0);
  EXPECT_THAT(verdict["problems"][0], HasSubstr("--good-runtime"));

  const Arguments good{"--good-runtime", std::filesystem::path(HSARR_ROCR_LIBRARY).parent_path()};
  EXPECT_EQ(on_gpu(command + good, harming("shrink")).json()["traces"][0]["outcome"], "diverged");
}

TEST(UnknownWriter, IsNoneWithCheckpoints) {
  const Recording recording(host_program({"results", "pinned", "computes"}), {"--checkpoints"});
  const RunResult result = on_gpu(Arguments{"replay", recording.trace} + careless(), harming("shrink"));
  EXPECT_EQ(result.json()["outcome"], "diverged") << result;
  EXPECT_EQ(result.json()["supplied_bytes"], 0) << result;
}

TEST(UnknownWriter, IsNotAThreadThatSleepsOrBlocks) {
  for (const char* manner : {"sleeps", "blocks"}) {
    const Recording recording(host_program({"late_results", manner}));
    EXPECT_GT(writes_by(schema::Write::Writer::DEVICE, recording), 0) << manner;
  }
}

TEST(QuietResults, AreVerifiedThoughNoChangeOrNoCallShowsThem) {
  for (const char* scenario : {"same_results_twice", "polled_results"}) {
    const Recording recording(host_program({scenario}));
    EXPECT_TRUE(matched(replay(recording.trace))) << scenario;
    EXPECT_TRUE(diverges(recording.trace, harming("flip", 1))) << scenario;
  }
}

TEST(DoubleBuffering, MatchesAndEachRoundIsChecked) {
  for (const char* layout : {"parts", "buffers"}) {
    const Recording recording(host_program({"double_buffering", layout}));
    ASSERT_TRUE(passed(recording.result));
    EXPECT_TRUE(matched(replay(recording.trace))) << layout;
    for (const char* harm : {"shrink", "flip"}) EXPECT_TRUE(diverges(recording.trace, harming(harm, 2))) << layout;
  }
}

TEST(DoubleBuffering, PassesOnAGpuWithABaselineOrAGoodRuntime) {
  const Recording recording(host_program({"double_buffering", "parts"}));
  const std::string baseline = recording.folder / "baseline.json";
  const Arguments command{"test", recording.trace, "--repeat", "1"};
  EXPECT_EQ(on_gpu(command + Arguments{"--save", baseline}).json()["traces"][0]["outcome"], "unverified");
  for (const Arguments& witness : {Arguments{"--baseline", baseline, "--threshold", "1000000"},
                                   {"--good-runtime", std::filesystem::path(HSARR_ROCR_LIBRARY).parent_path()}}) {
    const RunResult result = on_gpu(command + witness);
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_EQ(result.json()["traces"][0]["outcome"], "match") << result;
  }
}

TEST(ResultsBesideLateInput, AreComputedAndCountOnAGpuToo) {
  const Recording recording(host_program({"results_beside_late_input"}));
  const RunResult emulated = replay(recording.trace);
  ASSERT_TRUE(matched(emulated));
  const RunResult result = on_gpu({"replay", recording.trace});
  EXPECT_EQ(result.json()["supplied_bytes"], emulated.json()["supplied_bytes"]) << result;
  EXPECT_GT(result.json()["checks"]["passed"], 0) << result;
}

bool compared_only_slices(const Recording& recording) {
  return run_hsarr({"dump", recording.trace}).out.find("uncompared") != std::string::npos;
}

class PoolInSlices : public testing::TestWithParam<Arguments> {};

TEST_P(PoolInSlices, IsComparedOnlyThereAndMatchesUnlessHarmed) {
  const Recording recording(host_program(Arguments{"slices"} + GetParam()));
  ASSERT_TRUE(passed(recording.result));
  EXPECT_TRUE(compared_only_slices(recording));
  EXPECT_TRUE(matched(replay(recording.trace)));
  EXPECT_TRUE(diverges(recording.trace, harming("shrink", 35)));
}

INSTANTIATE_TEST_SUITE_P(, PoolInSlices,
                         testing::Values(Arguments{"plain"}, Arguments{"ring"}, Arguments{"outputs"},
                                         Arguments{"growing"}, Arguments{"far_by_argument"}, Arguments{"far_later"},
                                         Arguments{"far_later_table"}),
                         name_of);

TEST(Pool, IsComparedWholeUnlessItsKernelsKeepToSlices) {
  for (const char* kind : {"far_at_once", "fixed_pointer"}) {
    const Recording recording(host_program({"slices", kind}));
    EXPECT_FALSE(compared_only_slices(recording)) << kind;
    EXPECT_TRUE(matched(replay(recording.trace))) << kind;
  }
}

TEST(Pool, IsComparedAsFarAsAnArgumentMayReachSoThatAGpuNeedsNoMending) {
  const RunResult result = on_gpu({"replay", Recording(host_program({"slices", "far_by_argument"})).trace});
  EXPECT_EQ(result.json()["checks"]["failed"], 0) << result;
}

TEST(Pool, WhoseKernelsKeepToTheirSlicesDivergesOnAGpuToo) {
  const Recording recording(host_program({"slices", "plain"}));
  const RunResult result = on_gpu(Arguments{"replay", recording.trace} + careless(), harming("shrink", 35));
  EXPECT_EQ(result.json()["outcome"], "diverged") << result;
}

TEST(Pool, WithAFarChangeThatWasNeverSeenIsNotCalledADivergence) {
  const Recording recording(host_program({"slices", "far_later_undone"}));
  for (const RunResult& result : {replay(recording.trace), on_gpu({"replay", recording.trace})}) {
    EXPECT_EQ(result.json()["outcome"], "unsupported") << result;
    EXPECT_THAT(result.json()["failure"]["message"], AllOf(HasSubstr("mix_slice"), HasSubstr("--scan-all")));
  }
  EXPECT_TRUE(matched(replay(Recording(host_program({"slices", "far_later_undone"}), {"--scan-all"}).trace)));
}

class HostMemory : public testing::TestWithParam<Arguments> {};

TEST_P(HostMemory, MatchesByDefault) {
  const Recording recording(host_program(GetParam()));
  ASSERT_TRUE(passed(recording.result));
  EXPECT_TRUE(matched(replay(recording.trace)));
}

INSTANTIATE_TEST_SUITE_P(, HostMemory,
                         testing::Values(Arguments{"odd_pointer", "end"}, Arguments{"odd_pointer", "from_one"},
                                         Arguments{"odd_pointer", "rows_from_one"}, Arguments{"odd_pointer", "packed"},
                                         Arguments{"odd_pointer", "packed_argument"},
                                         Arguments{"odd_pointer", "section"}, Arguments{"odd_pointer", "halves"},
                                         Arguments{"stored_pointer", "plain"}, Arguments{"stored_pointer", "encoded"},
                                         Arguments{"stored_pointer", "tagged"}, Arguments{"outside_writer", "process"},
                                         Arguments{"outside_writer", "aio"}, Arguments{"outside_writer", "c_thread"},
                                         Arguments{"store_over_unnamed_output"}, Arguments{"gate_of_stream_and_host"},
                                         Arguments{"large_input_behind_gate"}, Arguments{"overwritten", "cleared"},
                                         Arguments{"overwritten", "counted"}, Arguments{"overwritten", "slept"},
                                         Arguments{"counter_zeroed_before_each_launch"},
                                         Arguments{"slices", "pipeline"}, Arguments{"many_flags_cleared"},
                                         Arguments{"allocator_that_yields"}),
                         name_of);

class HostFlags : public testing::TestWithParam<Arguments> {};

TEST_P(HostFlags, MatchAndOrderTheHost) {
  const Recording recording(host_program(GetParam()));
  ASSERT_TRUE(passed(recording.result));
  EXPECT_TRUE(matched(replay(recording.trace, {"--check", "races"})));
  EXPECT_TRUE(diverges(recording.trace, harming("drop", 2)));
}

INSTANTIATE_TEST_SUITE_P(, HostFlags,
                         testing::Values(Arguments{"odd_flag", "byte"}, Arguments{"odd_flag", "magic"},
                                         Arguments{"odd_flag", "beside"}, Arguments{"odd_flag", "vram"},
                                         Arguments{"gates_in_vram"}, Arguments{"gate_that_stream_closes"}),
                         name_of);

TEST(Overwrites, CoverForNoHarm) {
  const Recording recording(host_program({"overwritten", "cleared"}));
  for (const char* harm : {"drop", "flip"}) EXPECT_TRUE(diverges(recording.trace, harming(harm, 2)));
}

TEST(Handshake, ExcusesNoHarm) {
  const Recording recording(host_program({"results_and_handshake"}));
  EXPECT_TRUE(matched(replay(recording.trace)));
  for (const char* harm : {"shrink", "redirect"}) EXPECT_TRUE(diverges(recording.trace, harming(harm)));
}

TEST(StoredPointer, IsSearchedForOnceSoThatALargeBufferNeedNotBeCompared) {
  const TemporaryDirectory folder;
  const Recording recording(host_program({"stored_pointer", "dropped"}), {},
                            {.environment = {"HSARR_LOG=" + (folder / "log")}});
  EXPECT_TRUE(matched(replay(recording.trace)));
  const std::string log = test::read_file(folder / "log");
  EXPECT_THAT(log, HasSubstr("are searched for pointers"));
  EXPECT_EQ(log.find("are searched for pointers"), log.rfind("are searched for pointers")) << log;
}

class FarTable : public testing::TestWithParam<Arguments> {};

TEST_P(FarTable, SparesOtherLaunchesAndIsFoundAgain) {
  const TemporaryDirectory folder;
  const Recording recording(host_program(GetParam()), {}, {.environment = {"HSARR_LOG=" + (folder / "log")}});
  ASSERT_TRUE(passed(recording.result));
  EXPECT_THAT(test::read_file(folder / "log"), HasSubstr("are dead ends"));
  EXPECT_TRUE(matched(replay(recording.trace)));
}

INSTANTIATE_TEST_SUITE_P(, FarTable,
                         testing::Values(Arguments{"far_table", "given"}, Arguments{"far_table", "kept"},
                                         Arguments{"far_table", "copied"}, Arguments{"far_table", "uploaded"}),
                         name_of);

TEST(StoredPointer, NeedsAScanOfAllMemoryIfItIsEncodedAndItsBufferIsLarge) {
  EXPECT_TRUE(matched(replay(Recording(host_program({"stored_pointer", "buried"}), {"--scan-all"}).trace)));
}

}  // namespace
}  // namespace hsarr::test
