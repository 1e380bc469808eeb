// A trace replays on a machine that differs from the one that recorded it, or says why it cannot.
#include <gmock/gmock.h>

#include "format/trace_writer.h"
#include "hsa/visible_gpus.h"
#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

void expect_refusal(const RunResult& result, const std::string& reason) {
  EXPECT_EQ(result.status, 5) << result;
  EXPECT_THAT(result.out + result.err, testing::HasSubstr(reason));
}

void expect_one_digest(const Recording& recording, const std::vector<Arguments>& machines) {
  ASSERT_TRUE(passed(recording.result));
  std::set<std::string> digests;
  for (const Arguments& flags : machines) {
    const RunResult result = replay(recording.trace, flags);
    ASSERT_TRUE(matched(result));
    digests.insert(result.json()["digest"].get<std::string>());
  }
  EXPECT_EQ(digests.size(), 1U);
}

void expect_one_digest_on_all_runtimes(const Recording& recording) {
  expect_one_digest(recording, {on_runtime("5.2.3"), on_runtime("6.1.0"), on_runtime("6.3.3")});
}

TEST(OtherMachine, NeedsNoLargeBar) {
  for (const Arguments& command : {scenario("bar_loads"), scenario("kernarg_in_vram"), workload("symbols")}) {
    expect_one_digest(Recording(command), {{}, {"--small-bar"}});
  }
}

TEST(OtherMachine, MayHaveAnotherDriverAndMoreGpus) {
  const Arguments current = {"--driver", "current"};
  for (const Arguments& recorded_with : {Arguments{}, current}) {
    expect_one_digest(Recording(workload("zero_copy"), recorded_with), {{}, current, {"--gpus", "2"}});
  }
}

TEST(OtherMachine, IsEmulatedAsRecordedByDefault) {
  expect_one_digest(Recording(scenario("two_gpus"), {"--isa", "gfx1030", "--gpus", "2"}), {{}});
}

TEST(OtherMachine, WithAnotherIsaIsRefused) {
  const RunResult result = replay(Recording(scenario("dispatch")).trace, {"--isa", "gfx1030"});
  expect_refusal(result, "gfx90a");
  expect_refusal(result, "gfx1030");
}

TEST(OtherMachine, AGpuThatTheEmulatorLacksIsAnOutcome) {
  const Recording recording(scenario("dispatch"));
  const std::string foreign = recording.folder / "foreign.hsarr";
  TraceReader original(recording.trace);
  TraceWriter writer(foreign);
  for (const Event event : original.events()) {
    writer.copy(event, original, [](schema::Event::Builder copy) {
      if (copy.isStart()) copy.getStart().getAgents()[1].setIsa("amdgcn-amd-amdhsa--gfx1250");
    });
  }
  writer.finish();
  const RunResult result = replay(foreign);
  expect_refusal(result, "the emulator has no gfx1250");
  EXPECT_EQ(result.json()["outcome"], "unsupported");
}

TEST(OtherMachine, WithTooFewGpusIsRefused) {
  expect_refusal(replay(Recording(scenario("two_gpus"), {"--gpus", "2"}).trace, {"--gpus", "1"}), "gfx90a");
}

// Inside `hsarr emulate`, hsarr takes the emulated GPUs for real ones.
RunResult replay_on_shared_machine(const Recording& recording, const std::string& variable) {
  return run_hsarr({"emulate", "--gpus", "3", "--", "env", variable, built("bin/hsarr"), "replay", recording.trace});
}

TEST(SharedMachine, ReplayKeepsToTheUsersGpus) {
  const Recording one(scenario("dispatch")), two(scenario("two_gpus"), {"--gpus", "2"});
  using testing::HasSubstr;
  EXPECT_THAT(replay_on_shared_machine(one, "NOTHING=").out, HasSubstr("ran on: GPU 0 (gfx90a, 0000:"));
  EXPECT_THAT(replay_on_shared_machine(one, "HIP_VISIBLE_DEVICES=2").out, HasSubstr("ran on: GPU 2 "));
  EXPECT_THAT(replay_on_shared_machine(one, "CUDA_VISIBLE_DEVICES=1,0").out, HasSubstr("ran on: GPU 1 "));
  EXPECT_THAT(replay_on_shared_machine(two, "HIP_VISIBLE_DEVICES=2,1").out, testing::ContainsRegex("GPU 2 .*, GPU 1 "));
  expect_refusal(replay_on_shared_machine(two, "HIP_VISIBLE_DEVICES=2,2,7,1"), "HIP_VISIBLE_DEVICES");
  EXPECT_THAT(replay_on_shared_machine(one, "HIP_VISIBLE_DEVICES=").out,
              HasSubstr("match: 1 dispatch on the emulator"));
}

TEST(SharedMachine, ListsOfRealGpusHideNoEmulatedOne) {
  const Recording recording(scenario("dispatch"));
  EXPECT_TRUE(matched(run_hsarr({"replay", recording.trace, "--device", "emulator", "--json"},
                                {.environment = {"HIP_VISIBLE_DEVICES=5", "ROCR_VISIBLE_DEVICES=5"}})));
}

TEST(SharedMachine, AGpuMayBeListedByItsUuid) {
  const std::vector<DriverGpu> gpus{{"gfx906", "GPU-12ab"}, {"gfx90a", "GPU-34cd"}};
  const auto listed = listed_gpus(gpus, "GPU-34, 0,GPU-99,1");
  ASSERT_EQ(listed.size(), 2U);
  EXPECT_EQ(listed[0].processor, "gfx90a");
}

class OtherRuntime : public testing::TestWithParam<std::string> {};

TEST_P(OtherRuntime, GivesTheSameDigest) {
  const std::string hip = GetParam() == "6.3.3" ? "hip6" : "hip5";
  for (const Arguments& command :
       {workload("stream_pipeline", hip), workload("symbols", hip), workload("zero_copy", hip),
        workload("device_printf", hip), hip_scenario("pageable_copies", hip), scenario("random")}) {
    expect_one_digest_on_all_runtimes(Recording(command, on_runtime(GetParam())));
  }
}

INSTANTIATE_TEST_SUITE_P(Full, OtherRuntime, testing::Values("5.2.3", "6.1.0", "6.3.3"),
                         [](const auto& info) { return info.param.substr(0, 1) + "_" + info.param[2]; });

TEST(FullOlderRuntime, FallsBackToPlainCopies) {
  expect_one_digest_on_all_runtimes(Recording(scenario("copy_on_engine"), on_runtime("6.3.3")));
}

TEST(FullOlderRuntime, NamesTheGpuThatItLacksAndWhereTheRecordingsRuntimeWas) {
  const RunResult result =
      replay(Recording(scenario("dispatch"), Arguments{"--isa", "gfx942"} + on_runtime("6.3.3")).trace);
  expect_refusal(result, "does not know gfx942, which needs ROCm 5.7 or later; pass --runtime");
  expect_refusal(result, runtime_directory("6.3.3"));
}

TEST(FullOlderRuntime, NamesTheFunctionThatItLacks) {
  expect_refusal(replay(Recording(scenario("vmem"), on_runtime("6.3.3")).trace), "hsa_amd_vmem");
}

TEST(FullOlderRuntime, NamesTheCodeObjectVersionThatItLacks) {
  expect_refusal(replay(Recording(workload("sgemm", "v6"), on_runtime("6.3.3")).trace), "version 6");
}

}  // namespace
}  // namespace hsarr::test
