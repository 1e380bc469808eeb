// Recording among launchers, children, other tools and ordinary users.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

namespace fs = std::filesystem;

void expect_matching_traces(const TemporaryDirectory& folder, int count) {
  int found = 0;
  for (const fs::directory_entry& trace : fs::directory_iterator(folder.path())) {
    EXPECT_TRUE(matched(replay(trace.path())));
    ++found;
  }
  EXPECT_EQ(found, count);
}

void expect_matching_traces(const Recording& recording, int count) {
  ASSERT_TRUE(passed(recording.result));
  EXPECT_TRUE(fs::exists(recording.trace));
  expect_matching_traces(recording.folder, count);
}

TEST(Processes, AForkedChildThatDoesNotUseHsaLeavesNoTrace) { expect_matching_traces(Recording(scenario("fork")), 1); }

TEST(Processes, EachForkedUserGetsATrace) { expect_matching_traces(Recording(scenario("fork_before_init")), 3); }

TEST(Processes, AnExecutedChildGetsATrace) { expect_matching_traces(Recording(scenario("fork_and_exec")), 2); }

TEST(Processes, EachImageOfOneProcessGetsATrace) { expect_matching_traces(Recording(scenario("exec")), 2); }

TEST(Processes, AShellMayStartSeveralAtOnce) {
  expect_matching_traces(
      Recording(Arguments{"sh", "-c", R"("$0" $1 & "$0" $1 & "$0" $1; wait)"} + scenario("dispatch")), 3);
}

TEST(Processes, TheRankMayNameTheTrace) {
  const TemporaryDirectory folder;
  const Arguments launcher = {"sh", "-c", R"(for rank in 0 1; do OMPI_COMM_WORLD_RANK=$rank "$0" $1; done)"};
  ASSERT_TRUE(passed(run_hsarr(Arguments{"record", "--device", "emulator", "-o", folder / "rank%r.hsarr", "--"} +
                               launcher + scenario("dispatch"))));
  EXPECT_TRUE(fs::exists(folder / "rank0.hsarr") && fs::exists(folder / "rank1.hsarr"));
  expect_matching_traces(folder, 2);
}

TEST(Processes, StreamsAndStatusAreTheProgramsOwn) {
  const Recording recording(Arguments{"sh", "-c", R"("$0" $1; echo problem >&2; exit 7)"} + scenario("dispatch"));
  EXPECT_EQ(recording.result.status, 7);
  EXPECT_EQ(recording.result.out, "PASS dispatch\n");
  EXPECT_THAT(recording.result.err, testing::HasSubstr("problem\n"));
}

TEST(Processes, WhatAChildWritesToItsParentsMemoryIsComputed) {
  const Recording recording(scenario("ipc_memory"));
  ASSERT_TRUE(passed(recording.result));
  for (const fs::directory_entry& trace : fs::directory_iterator(recording.folder.path())) {
    EXPECT_EQ(replay(trace.path()).json()["outcome"], "unsupported");
    if (trace.path() != recording.trace) {
      EXPECT_TRUE(matched(replay(recording.trace, {trace.path()})));
    }
  }
}

TEST(Processes, AnotherToolKeepsWorking) {
  const Recording recording(scenario("dispatch"), {}, {{"HSA_TOOLS_LIB=" + built("tests/programs/libother_tool.so")}});
  EXPECT_EQ(recording.result.out, "tool saw a dispatch\nPASS dispatch\n");
  expect_matching_traces(recording, 1);
  EXPECT_EQ(replay(recording.trace).json()["dispatches"], 1);
}

TEST(Processes, AFrameworkMayBringItsOwnRuntime) {
  const TemporaryDirectory bundle;
  fs::copy(HSARR_ROCR_LIBRARY, bundle / "libhsa-runtime64.so");
  const Recording recording({built("tests/programs/interpreter"), bundle / "libhsa-runtime64.so", "framework"},
                            {"--backtraces"});
  expect_matching_traces(recording, 1);
  EXPECT_EQ(run_hsarr({"info", "--json", recording.trace}).json()["dispatches"], 150);
  EXPECT_THAT(run_hsarr({"dump", recording.trace}).out, testing::HasSubstr("framework_forward"));
}

TEST(Processes, AnOrdinaryUserMayWorkFromAReadOnlyFolderWithSpacesAndAccents) {
  const TemporaryDirectory home;
  const fs::path prefix = home / "mon été 2: copie";
  fs::create_directories(prefix / "lib");
  fs::copy(built("bin"), prefix / "bin");
  fs::copy(built("lib/hsarr"), prefix / "lib/hsarr");
  fs::copy(workload("symbols")[0], prefix / "my program");
  const RunOptions user = {.directory = prefix, .ordinary_user = true};
  const std::string trace = home / "tracé 1.hsarr";

  ASSERT_TRUE(passed(run({"bin/hsarr", "record", "--device", "emulator", "-o", trace, "--", "./my program"}, user)));
  EXPECT_EQ(fs::status(trace).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_TRUE(matched(run({"bin/hsarr", "replay", "--json", "--device", "emulator", trace}, user)));
}

}  // namespace
}  // namespace hsarr::test
