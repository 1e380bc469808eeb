#pragma once

#include <gmock/gmock.h>

#include <filesystem>

#include "tests/e2e/recording.h"

namespace hsarr::test {

inline std::string ranks_program(const std::string& build = "hip5") {
  return built("tests/e2e/jobs/" + build + "/ranks");
}

inline std::string line_of(const std::string& mark) { return marked_line("tests/e2e/jobs/ranks.hip", mark); }

inline Arguments traces_in(const std::filesystem::path& folder) {
  Arguments traces;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) traces.push_back(entry.path());
  std::ranges::sort(traces);
  return traces;
}

inline RunResult replay_job(const Arguments& traces, const Arguments& flags = {}) {
  return run_hsarr(Arguments{"replay", "--json", "--device", "emulator"} + flags + traces);
}

// A scenario with a GPU for each rank, under one recorder.
struct RecordedJob : Recording {
  explicit RecordedJob(const std::string& scenario, int ranks = 2, const Arguments& flags = {},
                       const std::string& program = ranks_program())
      : Recording({program, scenario, std::to_string(ranks)}, Arguments{"--gpus", std::to_string(ranks)} + flags) {}

  const Arguments traces = traces_in(folder.path());
};

// For one that never ends. The ranks have this long to come to where they wait.
inline Arguments until_it_hangs() { return {"--timeout", "4"}; }

}  // namespace hsarr::test
