#pragma once

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <string>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hsarr::test {

// Command lines of the test programs. `build` is a folder of tests/workloads or tests/programs, such as "hip5".
inline Arguments scenario(const std::string& name) { return {built("tests/programs/hsa_scenarios"), name}; }
inline Arguments hip_scenario(const std::string& name, const std::string& build = "hip5") {
  return {built("tests/programs/" + build + "/hip_scenarios"), name};
}
inline Arguments workload(const std::string& name, const std::string& build = "hip5") {
  return {built("tests/workloads/" + build + "/" + name)};
}

// The flags that choose a ROCr: "5.2.3" (the system's), "6.1.0" or "6.3.3".
inline Arguments on_runtime(const std::string& version) {
  return version == "5.2.3" ? Arguments{} : Arguments{"--runtime", runtime_directory(version)};
}

// The program ended well, and said so.
inline testing::AssertionResult passed(const RunResult& result) {
  if (result.status == 0 && result.out.find("PASS ") != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << result;
}

// A replay with --json checked something, and found nothing wrong.
inline testing::AssertionResult matched(const RunResult& replay) {
  if (replay.status != 0) return testing::AssertionFailure() << replay;
  const nlohmann::json report = replay.json();
  const bool good = report["outcome"] == "match" && report["checks"]["passed"] > 0 && report["checks"]["failed"] == 0;
  return good ? testing::AssertionSuccess() : testing::AssertionFailure() << replay;
}

inline RunResult replay(const std::string& trace, const Arguments& flags = {}) {
  return run_hsarr(Arguments{"replay", trace, "--json", "--device", "emulator"} + flags);
}

// A command recorded on the emulator, into a folder of its own.
struct Recording {
  explicit Recording(const Arguments& command, const Arguments& flags = {}, const RunOptions& options = {})
      : result(run_hsarr(Arguments{"record", "--device", "emulator", "-o", trace} + flags + Arguments{"--"} + command,
                         options)) {}

  const TemporaryDirectory folder;
  const std::string trace = folder / "trace.hsarr";
  const RunResult result;
};

}  // namespace hsarr::test
