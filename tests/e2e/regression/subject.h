#pragma once

// Recording and replaying tests/programs/regressions/subject on the emulator.

#include <gtest/gtest.h>

#include "tests/programs/regressions/planted.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hsarr::test {

inline Arguments chain_of(planted::Words words = planted::kHealthy) {
  return {built("tests/programs/subject"), "chain", std::to_string(words)};
}

inline Arguments recording_of(const std::string& trace, const Arguments& program, const Arguments& flags = {}) {
  return Arguments{"record", "--device", "emulator", "-o", trace} + flags + Arguments{"--"} + program;
}

// Gives the trace's path.
inline std::string record_passing(const std::string& trace, const Arguments& program, const Arguments& flags = {}) {
  std::filesystem::create_directories(std::filesystem::path(trace).parent_path());
  const RunResult result = run_hsarr(recording_of(trace, program, flags));
  EXPECT_EQ(result.status, 0) << result;
  return trace;
}

inline Arguments on_broken_runtime() { return {"--runtime", built("tests/programs/regressions")}; }

}  // namespace hsarr::test
