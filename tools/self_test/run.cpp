#include "tools/self_test/run.h"

#include <fmt/core.h>

#include "analysis/wording.h"

namespace hsarr::tools {

Exit run_self_test(const Device& device, const Environment& environment, Seconds timeout) {
  return run({.arguments = {device.library("hsarr-self-test")},
              .environment = environment,
              .capture_output = true,
              .timeout = timeout});
}

std::string trouble_of(const Exit& exit) {
  if (exit.timed_out) return "the self-test did not finish in time";
  if (exit.status == 0) return "";
  const std::string words = analysis::last_line(exit.errors);
  return words.empty() ? fmt::format("the self-test ended with status {}", exit.status) : words;
}

}  // namespace hsarr::tools
