// `--check all` on programs that are right. What it still finds in other people's has been read, and is in
// known_findings.txt.

#include <sstream>

#include "tests/e2e/kernel_checks/builds.h"
#include "tests/support/debian.h"

namespace hsarr::test {
namespace {

const Arguments kWorkloads{"device_printf",   "handshake",        "histogram",   "host_threads",
                           "linked_list",     "math_double_half", "scratch",     "sgemm",
                           "stream_pipeline", "symbols",          "wave_reduce", "zero_copy"};

void expect_quiet(const Arguments& command, const Arguments& flags = {}, const Arguments& more = {}) {
  const Recording recording(command, flags);
  ASSERT_TRUE(passed(recording.result));
  const RunResult result = replay(recording.trace, flags + kAllChecks + more);
  EXPECT_TRUE(matched(result)) << command.back();
}

TEST(HealthyPrograms, HaveNoFindings) {
  for (const std::string& name : kWorkloads) expect_quiet(workload(name));
  for (const char* name : {"bar_loads", "kernel_waits_for_kernel", "pointers_in_memory", "pointers_stored_by_kernel"})
    expect_quiet(scenario(name));
}

using FullHealthyPrograms = testing::TestWithParam<GpuBuild>;
TEST_P(FullHealthyPrograms, HaveNoFindingsOnOtherGpus) {
  for (const std::string& name : kWorkloads) expect_quiet(workload(name, GetParam().folder), GetParam().flags());
}
INSTANTIATE_TEST_SUITE_P(, FullHealthyPrograms, kOtherBuilds, testing::PrintToStringParamName());

TEST(FullHealthyLibraries, HaveNoFindingsButTheKnownOnes) {
  for (const char* name : {"rocprim_sort", "rocrand_philox", "rocsparse_csrmv"}) expect_quiet(workload(name));
  for (const std::string library : {"rocprim", "rocsparse"}) {
    const std::string program = built("tests/libraries/" + library + "_scenarios");
    std::istringstream names(run({program}).out);
    for (std::string name; names >> name;) {
      expect_quiet({program, name}, {}, {"--suppressions", source("tests/e2e/kernel_checks/known_findings.txt")});
    }
  }
}

// Oclgrind interprets the kernels' LLVM code, and hsarr their machine code, so they share nothing.
TEST(FullOclgrind, FindsFlawsInTheSameKernels) {
  const std::string program = built("tests/e2e/kernel_checks/opencl_bugs"),
                    kernels = source("tests/e2e/kernel_checks/bugs.cl");
  const RunResult theirs =
      run({"oclgrind", "--data-races", "--uninitialized", "--max-errors", "100000", program, kernels});
  ASSERT_EQ(theirs.status, 0) << theirs;
  const TemporaryDirectory folder;
  const RunResult recorded =
      run_hsarr_in_debian("13", {"record", "--device", "emulator", "-o", folder / "t.hsarr", "--", program, kernels});
  ASSERT_EQ(recorded.status, 0) << recorded;
  const std::string ours = run_hsarr_in_debian("13", Arguments{"replay", folder / "t.hsarr", "--json"} + kAllChecks)
                               .json()["findings"]
                               .dump();

  std::istringstream names(theirs.out);
  unsigned count = 0;
  for (std::string name; names >> name; ++count) {
    const bool is_flawed = !name.starts_with("sound_");
    EXPECT_EQ(ours.find("\"kernel\":\"" + name + '"') != ours.npos, is_flawed) << name;
    EXPECT_EQ(testing::Value(theirs.err, testing::ContainsRegex("Kernel: +" + name + '\n')), is_flawed) << name;
  }
  EXPECT_EQ(count, 18U);
}

}  // namespace
}  // namespace hsarr::test
