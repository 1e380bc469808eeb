#pragma once

// Programs of another Debian release, on the emulator.

#include <gmock/gmock.h>

#include "tests/e2e/recording.h"
#include "tests/support/debian.h"

namespace hsarr::test {

// The GPUs that Debian builds its ROCm libraries for.
inline const auto kDebianGpus = testing::Values("gfx900", "gfx906", "gfx908", "gfx90a", "gfx1030", "gfx1100");

inline std::string name_of_gpu(const testing::TestParamInfo<std::string>& gpu) { return gpu.param; }

// The programs' own threads would only compete with the emulator's.
inline const RunOptions kLibraryRun{.environment = {"OMP_NUM_THREADS=1"}, .timeout_seconds = 500};

inline RunResult emulate_in_debian(const std::string& release, const std::string& gpu, const Arguments& command) {
  return run_hsarr_in_debian(release, Arguments{"emulate", "--isa", gpu, "--"} + command, kLibraryRun);
}

// Gives the recorded run, for the caller to see whether the program found its results right.
inline RunResult record_and_expect_match(const std::string& release, const std::string& gpu, const Arguments& command) {
  const TemporaryDirectory folder;
  const std::string trace = folder / "trace.hsarr";
  RunResult recorded = run_hsarr_in_debian(
      release, Arguments{"record", "--device", "emulator", "--isa", gpu, "-o", trace, "--"} + command, kLibraryRun);
  EXPECT_TRUE(matched(run_hsarr_in_debian(release, {"replay", trace, "--json", "--device", "emulator"}, kLibraryRun)));
  return recorded;
}

inline testing::AssertionResult succeeded_with(const RunResult& result, const std::string& pattern) {
  if (result.status == 0 && testing::Value(result.out, testing::ContainsRegex(pattern))) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "expected status 0 and \"" << pattern << "\" from " << result;
}

}  // namespace hsarr::test
