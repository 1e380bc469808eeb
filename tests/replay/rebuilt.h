#pragma once

#include "tests/e2e/recording.h"

namespace hsarr::test {

// A file that tests/programs/rebuilt builds, and a scenario of the program there.
inline std::string rebuilt_file(const std::string& name) { return built("tests/programs/rebuilt/" + name); }
inline Arguments rebuilt(const Arguments& scenario) { return Arguments{rebuilt_file("rebuilt")} + scenario; }

inline testing::AssertionResult ended_as(const RunResult& replay, const std::string& outcome, int status) {
  if (replay.status == status && replay.json()["outcome"] == outcome) return testing::AssertionSuccess();
  return testing::AssertionFailure() << replay;
}

}  // namespace hsarr::test
