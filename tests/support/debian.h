#pragma once

// Commands in the tree of another Debian release: "13" for suites named Full..., "testing" for those named Newest....

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hsarr::test {

inline RunResult run_in_debian(const std::string& release, const Arguments& command, const RunOptions& options = {}) {
  return run(Arguments{source("scripts/in-debian"), release} + command, options);
}

inline RunResult run_hsarr_in_debian(const std::string& release, const Arguments& arguments,
                                     const RunOptions& options = {}) {
  return run_in_debian(release, Arguments{built("bin/hsarr")} + arguments, options);
}

}  // namespace hsarr::test
