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

}  // namespace
}  // namespace hsarr::test
