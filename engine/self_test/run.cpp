#include "engine/self_test/run.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/wording.h"
#include "base/text.h"
#include "engine/self_test/protocol.h"
#include "hsa/runtime_library.h"

namespace hsarr::engine {

Command self_test_command(const Device& device, Seconds timeout, std::string_view assumption) {
  Command command{.arguments = {device.library("hsarr-self-test")},
                  .environment = device.own_environment(),
                  .capture_output = true,
                  .timeout = timeout};
  if (!assumption.empty()) command.arguments.emplace_back(assumption);
  return command;
}

Exit run_self_test(const Device& device, Seconds timeout) {
  Exit exit = run(self_test_command(device, timeout));
  if (exit.status == self_test::kExitRuntimeLacking &&
      device.switch_to_bundled_runtime(fact_of(exit, self_test::kVersionLabel))) {
    exit = run(self_test_command(device, timeout));
  }
  return exit;
}

std::vector<Fact> facts_of(const Exit& exit) {
  std::vector<Fact> facts;
  for (const std::string_view line : split(exit.output, "\n")) {
    const size_t colon = line.find(": ");
    if (colon != line.npos) facts.push_back({printable(line.substr(0, colon)), printable(line.substr(colon + 2))});
  }
  return facts;
}

std::string fact_of(const Exit& exit, std::string_view label) {
  const std::vector<Fact> facts = facts_of(exit);
  const auto found = std::ranges::find(facts, label, &Fact::label);
  return found == facts.end() ? "" : found->text;
}

std::string trouble_of(const Exit& exit) {
  if (exit.timed_out) return "the self-test did not finish in time";
  if (exit.status == 0) return "";
  const std::string words = analysis::last_line(exit.errors);
  if (exit.status == self_test::kExitRuntimeLacking) return fmt::format("{}; {}", words, kRuntimeAdvice);
  return words.empty() ? fmt::format("the self-test ended with status {}", exit.status) : words;
}

}  // namespace hsarr::engine
