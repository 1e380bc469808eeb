// The ROCr of Debian testing, under hsarr's own programs.

#include <gmock/gmock.h>

#include "emulator/settings.h"
#include "tests/e2e/recording.h"
#include "tests/support/debian.h"

namespace hsarr::test {
namespace {

TEST(NewestRuntime, PassesDoctorOnEachGpu) {
  for (const auto isa : emulated_names()) {
    const RunResult result = run_hsarr_in_debian("testing", {"doctor", "--isa", std::string(isa), "-o", "/dev/null"});
    EXPECT_EQ(result.status, 0) << result;
  }
}

TEST(NewestRuntime, RecordsWhatTheOldestReplaysAlike) {
  const TemporaryDirectory folder;
  const std::string trace = folder / "trace.hsarr";
  for (const char* name : {"async_copies", "bar_stores", "barrier_value", "global_variables", "random", "scratch"}) {
    ASSERT_TRUE(passed(run_hsarr_in_debian(
        "testing", Arguments{"record", "--device", "emulator", "-o", trace, "--"} + scenario(name))));
    const RunResult there = run_hsarr_in_debian("testing", {"replay", trace, "--json"}), here = replay(trace);
    ASSERT_TRUE(matched(there));
    ASSERT_TRUE(matched(here));
    EXPECT_EQ(there.json()["digest"], here.json()["digest"]) << name;
  }
}

void expect_replay_to_match(const std::string& isa, const Arguments& command, const Arguments& environment = {}) {
  const TemporaryDirectory folder;
  const std::string trace = folder / "trace.hsarr";
  ASSERT_TRUE(passed(run_hsarr_in_debian(
      "testing", Arguments{"record", "--device", "emulator", "--isa", isa, "-o", trace, "--"} + command,
      {.environment = environment})));
  EXPECT_TRUE(matched(run_hsarr_in_debian("testing", {"replay", trace, "--check", "all", "--json"}))) << isa;
  if (!environment.empty()) return;
  const RunResult under_older = replay(trace);
  EXPECT_THAT(under_older.out + under_older.err, testing::HasSubstr(isa + ", which needs ROCm 6.4"));
}

TEST(NewestRuntime, RecordsAndReplaysOnTheLatestGpus) {
  for (const char* isa : {"gfx950", "gfx1153"}) {
    for (const char* name : {"async_copies", "dispatch", "global_variables", "kernel_waits_for_kernel", "scratch"})
      expect_replay_to_match(isa, scenario(name));
  }
  for (const char* name : {"histogram", "scratch", "sgemm"})
    expect_replay_to_match("gfx1152", {built("tests/workloads/hip6/") + name},
                           {"LD_LIBRARY_PATH=/usr/lib/x86_64-linux-gnu"});
}

TEST(NewestRuntime, LoadsGenericCodeOnTheGpusOfItsFamily) {
  for (const char* isa : {"gfx906", "gfx950", "gfx1030", "gfx1100", "gfx1151", "gfx1201"})
    expect_replay_to_match(isa, scenario("scratch"), {"GENERIC_TARGET=" + std::string(find_target(isa)->generic_name)});
}

}  // namespace
}  // namespace hsarr::test
