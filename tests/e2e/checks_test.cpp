// A replay's checks can fail, and its result depends on the trace alone.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

// Returns the report's `failure`.
nlohmann::json expect_divergence(const Arguments& command, const std::string& changed_kernels) {
  const Recording recording(command);
  EXPECT_TRUE(passed(recording.result));
  const RunResult result = replay(recording.trace, {"--code-object", built("tests/programs/" + changed_kernels)});
  EXPECT_EQ(result.status, 1) << result;
  const nlohmann::json report = result.json();
  EXPECT_EQ(report["outcome"], "diverged") << result;
  EXPECT_GT(report["checks"]["failed"], 0) << result;
  EXPECT_NE(report["digest"], replay(recording.trace).json()["digest"]);
  return report["failure"];
}

TEST(ChangedKernel, IsLocatedByBufferAndOffset) {
  // Row 1 of the 200 x 200 floats starts at offset 800. Adding 1.5 leaves its lowest bytes alone.
  const nlohmann::json failure = expect_divergence(workload("sgemm"), "changed_kernels.bundle");
  EXPECT_THAT(failure["message"].get<std::string>(), testing::ContainsRegex("offset (80[0-3]|0x32[0-3])"));
}

TEST(ChangedKernel, ThatWritesNothingToPinnedMemoryDivergesUnderHip) {
  expect_divergence(workload("zero_copy"), "changed_kernels.bundle");
}

// However the host and the GPU share the memory, a recorded result is never passed off as a computed one.
class IdleKernel : public testing::TestWithParam<const char*> {};

TEST_P(IdleKernel, Diverges) { expect_divergence(scenario(GetParam()), "idle_kernels.gfx90a.co"); }

INSTANTIATE_TEST_SUITE_P(Quick, IdleKernel,
                         testing::Values("async_copies", "async_handlers", "bar_loads", "dispatch", "double_buffering",
                                         "host_restores_contents", "locked_unaligned", "many_producers",
                                         "pointers_in_memory", "pointers_stored_by_kernel", "signal_reuse",
                                         "wait_for_any"),
                         [](const auto& info) { return info.param; });

TEST(ChangedKernel, IsNoChangeIfTheCodeIsTheSame) {
  const Recording recording(scenario("dispatch"));
  EXPECT_TRUE(matched(replay(recording.trace, {"--code-object", built("tests/programs/kernels.gfx90a.co")})));
}

// The host releases work with a plain store, which no call marks.
TEST(Handshakes, Match) {
  for (const Arguments& command :
       {workload("handshake"), scenario("flags_in_pinned_memory"), scenario("value_pointers")}) {
    const Recording recording(command);
    ASSERT_TRUE(passed(recording.result));
    EXPECT_TRUE(matched(replay(recording.trace)));
  }
}

TEST(DisguisedPointers, AreFollowedIntoSmallBuffers) {
  EXPECT_TRUE(matched(replay(Recording(scenario("pointers_stored_by_kernel") + Arguments{"1"}).trace)));
}

// Each replay is a new process, with its own random address space.
TEST(Digest, IsTheSameInTwentyReplaysWithoutTheProgram) {
  const TemporaryDirectory folder;
  std::filesystem::copy(workload("linked_list")[0], folder / "program");
  const Recording recording({folder / "program"});
  ASSERT_TRUE(passed(recording.result));
  std::filesystem::remove(folder / "program");

  const nlohmann::json digest = replay(recording.trace).json()["digest"];
  for (int i = 0; i < 20; ++i) {
    const RunResult result = replay(recording.trace, {"--threads", std::to_string(1 + i % 3)});
    ASSERT_TRUE(matched(result));
    ASSERT_EQ(result.json()["digest"], digest);
  }
}

// HSARR_RANDOM_PROGRAMS=1000 runs more than the quick share.
TEST(RandomPrograms, Match) {
  const char* count = std::getenv("HSARR_RANDOM_PROGRAMS");
  for (int seed = 1; seed <= (count ? std::stoi(count) : 40); ++seed) {
    const Recording recording(scenario("random") + Arguments{std::to_string(seed)});
    ASSERT_TRUE(passed(recording.result));
    EXPECT_TRUE(matched(replay(recording.trace))) << "seed " << seed;
  }
}

}  // namespace
}  // namespace hsarr::test
