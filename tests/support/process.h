#pragma once

#include <iosfwd>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace hsarr::test {

using Arguments = std::vector<std::string>;

Arguments operator+(Arguments first, const Arguments& second);

struct RunOptions {
  Arguments environment;  // NAME=VALUE, on top of the test's own.
  std::string directory = ".";
  int timeout_seconds = 120;   // Then the process and its children get SIGKILL, and the status is 137.
  bool ordinary_user = false;  // Drops root, if the test has it. The build tree may then be out of reach.
};

struct RunResult {
  Arguments command;
  int status;  // 128 + n for signal n.
  std::string out;
  std::string err;

  nlohmann::json json() const;
};

// Prints everything, for `EXPECT_EQ(result.status, 0) << result`.
std::ostream& operator<<(std::ostream& stream, const RunResult& result);

// Runs a command to its end, with nothing on its standard input.
RunResult run(const Arguments& command, const RunOptions& options = {});
RunResult run_hsarr(const Arguments& arguments, const RunOptions& options = {});

}  // namespace hsarr::test
