// `--chaos` stands in for a GPU, and a trace that was recorded under it gets a true verdict without it.
#include <gmock/gmock.h>

#include "format/trace_writer.h"
#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

Arguments chaos(int seed) { return {"--chaos", std::to_string(seed)}; }
Arguments chaos_scenario(const std::string& name) { return {built("tests/programs/hip5/chaos_scenarios"), name}; }
std::string parameter_name(const testing::TestParamInfo<std::string>& info) { return info.param; }

std::string output_of(const std::string& name, const Arguments& flags) {
  const RunResult result = run_hsarr(Arguments{"emulate"} + flags + Arguments{"--"} + chaos_scenario(name));
  EXPECT_TRUE(passed(result));
  return result.out;
}

json failure_of(const RunResult& result, int status, const std::string& kind) {
  EXPECT_EQ(result.status, status) << result;
  json failure = result.json()["failure"];
  EXPECT_EQ(failure["kind"], kind) << result;
  return failure;
}

// Gives the failure.
json expect_approximate(const std::string& trace, const Arguments& flags = {}) {
  json failure = failure_of(replay(trace, flags), 5, "approximate");
  const std::string tolerance = failure.value("tolerance", "");
  EXPECT_THAT(failure.value("message", ""), HasSubstr("--tolerance " + tolerance));
  EXPECT_TRUE(matched(replay(trace, flags + Arguments{"--tolerance", tolerance})));
  return failure;
}

// Gives the path of a copy in which change(event, original, writer) has had its way with each event.
template <typename Change>
std::string altered(const Recording& recording, Change change) {
  std::string path = recording.folder / "altered.hsarr";
  TraceReader original(recording.trace);
  TraceWriter writer(path);
  for (const Event event : original.events()) {
    writer.copy(event, original, [&](schema::Event::Builder copy) { change(copy, original, writer); });
  }
  writer.finish();
  return path;
}

// Adds to a word in the middle of the last thing that the program read back.
std::string with_spoiled_result(const Recording& recording, uint32_t error) {
  size_t checks = 0;
  TraceReader trace(recording.trace);
  for (const Event event : trace.events()) checks += event.isCheck();
  return altered(recording, [&](schema::Event::Builder event, TraceReader& original, TraceWriter& writer) {
    if (!event.isCheck() || --checks != 0) return;
    Bytes bytes = original.read(event.getCheck().getExpected());
    const size_t middle = align_down(bytes.size() / 2, sizeof error);
    copy_bytes(bytes_of(value_at<uint32_t>(bytes, middle) + error), &bytes[middle]);
    writer.store(event.getCheck().initExpected(), bytes);
  });
}

class ChaosVaries : public testing::TestWithParam<std::string> {};

TEST_P(ChaosVaries, ByItsSeedAlone) {
  const std::string first = output_of(GetParam(), chaos(1) + Arguments{"--threads", "1"});
  EXPECT_NE(first, output_of(GetParam(), {}));
  EXPECT_NE(first, output_of(GetParam(), chaos(2)));
  EXPECT_EQ(first, Recording(chaos_scenario(GetParam()), chaos(1) + Arguments{"--threads", "3"}).result.out);
}

INSTANTIATE_TEST_SUITE_P(, ChaosVaries,
                         testing::Values("stale_vram", "stale_lds", "stale_scratch", "stale_vector_register",
                                         "stale_scalar_register", "order_of_workgroups", "order_of_waves", "last_bits",
                                         "uninitialised_read"),
                         parameter_name);

TEST(Chaos, KeepsExactResultsExact) {
  for (const int seed : {0, 1, 2}) output_of("exact_results", chaos(seed));
}

TEST(Chaos, PassesTheSelfTest) {
  const TemporaryDirectory folder;
  const RunResult result = run_hsarr(Arguments{"doctor", "--device", "emulator", "-o", folder / "report"} + chaos(1));
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("new VRAM holds stale bytes"));
}

class StaleVram : public testing::TestWithParam<std::string> {};

TEST_P(StaleVram, CausesNoDivergence) {
  const Recording stale(chaos_scenario(GetParam()), chaos(1));
  ASSERT_TRUE(passed(stale.result));
  EXPECT_TRUE(matched(replay(stale.trace)));
  EXPECT_TRUE(matched(replay(Recording(chaos_scenario(GetParam())).trace, chaos(2))));
}

INSTANTIATE_TEST_SUITE_P(, StaleVram,
                         testing::Values("stale_vram", "half_written", "half_written_and_copied", "padding",
                                         "uninitialised_read"),
                         parameter_name);

TEST(ChaoticTrace, HasNoStaleBytesInItsCheckpoints) {
  EXPECT_TRUE(matched(replay(Recording(chaos_scenario("half_written"), chaos(1) + Arguments{"--checkpoints"}).trace)));
}

TEST(ChaoticTrace, MatchesWhereTheCpuUsesStaleVram) {
  for (const char* name : {"bar_loads", "bar_stores", "kernarg_in_vram"}) {
    EXPECT_TRUE(matched(replay(Recording(scenario(name), chaos(1)).trace)));
  }
}

// Stale bytes are random, so they take their full size in a trace.
TEST(ChaoticTrace, HoldsOnlyTheStaleBytesThatAKernelIsGiven) {
  const Recording plain(chaos_scenario("large_and_little_used")),
      stale(chaos_scenario("large_and_little_used"), chaos(1));
  EXPECT_TRUE(matched(replay(stale.trace)));
  EXPECT_LT(std::filesystem::file_size(stale.trace), std::filesystem::file_size(plain.trace) + 2 * kMiB);
  EXPECT_EQ(run_hsarr({"check", stale.trace}).status, 0);
}

TEST(ChaoticTrace, SaysWhenAKernelReadStaleBytesThatItLacks) {
  const Recording recording(chaos_scenario("uninitialised_read_far_in"), chaos(1));
  EXPECT_THAT(failure_of(replay(recording.trace), 5, "unsupported").value("message", ""),
              HasSubstr("VRAM that nothing had written"));
}

TEST(FullChaoticTrace, MatchesWithAGraphOrVmemInStaleVram) {
  const Arguments newest = on_runtime("6.3.3") + Arguments{"--driver", "current"};
  const Recording graph(hip_scenario("graph", "hip6"), newest + chaos(1) + Arguments{"--isa", "gfx942"});
  EXPECT_TRUE(matched(replay(graph.trace, newest)));
  const Recording vmem(scenario("vmem"), newest + chaos(1) + Arguments{"--checkpoints"});
  EXPECT_TRUE(matched(replay(vmem.trace, newest + chaos(2))));
}

TEST(Approximate, NamesTheOperationAndAToleranceThatAcceptsIt) {
  const Recording recording(chaos_scenario("last_bits"), chaos(1));
  const json failure = expect_approximate(recording.trace);
  EXPECT_EQ(failure["operations"], json({"v_exp_f32"}));
  EXPECT_THAT(failure.value("tolerance", ""), testing::StartsWith("f32:"));
  const std::string too_tight = "f32:" + json(failure.value("largest_error", 0.0) * 0.9).dump();
  failure_of(replay(recording.trace, {"--tolerance", too_tight}), 5, "approximate");
  EXPECT_THAT(run_hsarr({"test", recording.trace, "--device", "emulator"}).out, HasSubstr("--tolerance f32:"));
}

TEST(Approximate, MayBeTheReplaysOwnDoing) {
  expect_approximate(Recording(chaos_scenario("last_bits")).trace, chaos(1));
}

TEST(Approximate, CoversTheOrderOfFloatAtomicsOnAGpuToo) {
  const Recording recording(chaos_scenario("float_sums"), chaos(1));
  EXPECT_THAT(expect_approximate(recording.trace).value("message", ""), HasSubstr("atomic"));
  failure_of(run_hsarr({"emulate", "--", built("bin/hsarr"), "replay", recording.trace, "--device", "gpu", "--json"}),
             5, "approximate");
}

TEST(Approximate, IsNoNameForAnotherOrderOfTickets) {
  failure_of(replay(Recording(chaos_scenario("order_of_workgroups"), chaos(1)).trace), 5, "timing_dependent");
}

TEST(Approximate, ExplainsNoLargeError) {
  constexpr uint32_t kAboutOnePercent = 1 << 17;
  failure_of(replay(with_spoiled_result(Recording(chaos_scenario("last_bits"), chaos(1)), kAboutOnePercent)), 1,
             "divergence");
}

TEST(Approximate, ExplainsNothingThatIsNotDownstream) {
  failure_of(replay(with_spoiled_result(Recording(chaos_scenario("exact_beside_approximate"), chaos(1)), 1)), 1,
             "divergence");
}

TEST(Approximate, ExplainsNothingBetweenTwoPlainEmulators) {
  failure_of(replay(with_spoiled_result(Recording(chaos_scenario("last_bits")), 1)), 1, "divergence");
}

TEST(FaultOnAnotherPage, IsTheRecordedFailureIfTheDispatchReachesBoth) {
  const Recording recording(chaos_scenario("overrun_of_many_pages"), chaos(1));
  const json report = replay(recording.trace).json();
  EXPECT_EQ(report["reproduced"], true) << report;
  ASSERT_TRUE(report["recorded_fault"].is_string()) << report;
  EXPECT_NE(report["recorded_fault"], report["failure"]["address"]);
  EXPECT_EQ(run_hsarr({"test", recording.trace, "--device", "emulator"}).status, 0);

  const std::string small = recording.folder / "small.hsarr";
  ASSERT_EQ(run_hsarr({"minimize", recording.trace, "--device", "emulator", "-o", small}).status, 0);
  EXPECT_EQ(replay(small).json()["reproduced"], true);

  const std::string other = altered(recording, [](schema::Event::Builder event, TraceReader&, TraceWriter&) {
    if (event.isFailure()) event.getFailure().setAddress(event.getFailure().getAddress() - 64 * kMiB);
  });
  EXPECT_EQ(replay(other).json()["reproduced"], false);
  EXPECT_EQ(run_hsarr({"test", other, "--device", "emulator"}).status, 1);
}

// Inside `hsarr emulate`, hsarr takes the emulated GPU for a real one.
TEST(GfxOverride, LetsTheRecordingsGpuPoseAgain) {
  const std::string posing = "HSA_OVERRIDE_GFX_VERSION=9.0.0";
  const Recording recording(scenario("dispatch"), {"--isa", "gfx906"}, {.environment = {posing}});
  ASSERT_TRUE(passed(recording.result));
  const auto device_on = [&](const std::string& isa, const std::string& variable) {
    const RunResult result = run_hsarr(
        {"emulate", "--isa", isa, "--", "env", variable, built("bin/hsarr"), "replay", recording.trace, "--json"});
    EXPECT_TRUE(matched(result));
    return result.json()["device"];
  };
  EXPECT_EQ(device_on("gfx906", posing), "gpu");
  EXPECT_EQ(device_on("gfx906", "NOTHING="), "gpu");
  EXPECT_EQ(device_on("gfx1030", "NOTHING="), "emulator");
  EXPECT_EQ(device_on("gfx1030", "HSA_OVERRIDE_GFX_VERSION=10.3.0"), "emulator");
}

// As owners of Strix Halo do, for libraries that have no code for it.
TEST(FullGfxOverride, LetsAGpuPoseAsAnotherOfItsFamily) {
  const Arguments strix = Arguments{"--isa", "gfx1151"} + on_runtime("6.3.3");
  const Recording recording(scenario("dispatch"), strix, {.environment = {"HSA_OVERRIDE_GFX_VERSION=11.0.0"}});
  ASSERT_TRUE(passed(recording.result));
  const RunResult as_if_real = run_hsarr(Arguments{"emulate"} + strix +
                                         Arguments{"--", built("bin/hsarr"), "replay", recording.trace, "--json"});
  ASSERT_TRUE(matched(as_if_real));
  EXPECT_EQ(as_if_real.json()["device"], "gpu");
  EXPECT_TRUE(matched(replay(recording.trace, strix)));
  EXPECT_TRUE(matched(replay(recording.trace, on_runtime("6.3.3"))));
}

TEST(HostMemory, RunningOutInAKernelIsNoFaultOfTheRuntime) {
  const Recording recording(chaos_scenario("much_scratch"), {"--threads", "1"});
  ASSERT_TRUE(passed(recording.result));
  const RunResult result = run({"prlimit", "--data=" + std::to_string(120 * kMiB), built("bin/hsarr"), "replay",
                                recording.trace, "--device", "emulator", "--threads", "2", "--json"});
  EXPECT_THAT(failure_of(result, 5, "unsupported").value("message", ""), HasSubstr("more memory than the emulator"));
}

constexpr int kSeeds[] = {1, 2};

class ExactWorkload : public testing::TestWithParam<std::string> {};

TEST_P(ExactWorkload, MatchesWithoutTheChaos) {
  for (const int seed : kSeeds) {
    const Recording recording(workload(GetParam()), chaos(seed));
    ASSERT_TRUE(passed(recording.result));
    EXPECT_TRUE(matched(replay(recording.trace)));
  }
}

INSTANTIATE_TEST_SUITE_P(Quick, ExactWorkload,
                         testing::Values("device_printf", "handshake", "histogram", "host_threads", "linked_list",
                                         "scratch", "sgemm", "stream_pipeline", "symbols", "wave_reduce", "zero_copy"),
                         parameter_name);
INSTANTIATE_TEST_SUITE_P(Full, ExactWorkload, testing::Values("rocprim_sort", "rocsparse_csrmv"), parameter_name);

class InexactWorkload : public testing::TestWithParam<std::string> {};

TEST_P(InexactWorkload, IsApproximateWithoutTheChaos) {
  const Recording recording(workload(GetParam()), chaos(1));
  ASSERT_TRUE(passed(recording.result));
  expect_approximate(recording.trace);
}

INSTANTIATE_TEST_SUITE_P(Quick, InexactWorkload, testing::Values("math_double_half"), parameter_name);
INSTANTIATE_TEST_SUITE_P(Full, InexactWorkload, testing::Values("rocrand_philox"), parameter_name);

TEST(FaultyWorkload, FailsAgainWithoutTheChaos) {
  for (const Arguments& command : {workload("assert", "faulty"), workload("use_after_free", "faulty"),
                                   workload("oob_chain", "faulty") + Arguments{"20"}}) {
    for (const int seed : kSeeds) {
      const RunResult result = replay(Recording(command, chaos(seed)).trace);
      EXPECT_EQ(result.json()["reproduced"], true) << result;
    }
  }
}

// A busy machine may end the program before it gets to its hang, and then it is given longer.
TEST(FaultyWorkload, HangsAgainWithoutTheChaos) {
  json report;
  for (const char* seconds : {"2", "8", "32"}) {
    report = replay(Recording(workload("hang", "faulty"), chaos(1) + Arguments{"--timeout", seconds}).trace).json();
    if (report["outcome"] == "hang") break;
  }
  EXPECT_EQ(report["reproduced"], true) << report;
}

TEST(FaultyWorkload, HasItsFindingWithoutTheChaos) {
  for (const auto& [name, check, kind] : {std::array{"race", "races", "race"}, std::array{"nan_birth", "nan", "nan"}}) {
    const RunResult result = replay(Recording(workload(name, "faulty"), chaos(1)).trace, {"--check", check});
    EXPECT_EQ(result.json()["findings"][0]["kind"], kind) << result;
  }
}

}  // namespace
}  // namespace hsarr::test
