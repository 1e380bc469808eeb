#include "tools/self_test/run.h"

#include <fmt/core.h>

#include "format/text.h"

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
  const std::vector<std::string_view> lines = split(exit.errors, "\n");
  return lines.empty() ? fmt::format("the self-test ended with status {}", exit.status) : printable(lines.back());
}

}  // namespace hsarr::tools
