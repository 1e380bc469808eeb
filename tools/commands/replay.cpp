#include <fmt/format.h>
#include <unistd.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "engine/debug/why.h"
#include "tools/commands/commands.h"
#include "tools/printing/progress.h"

namespace hsarr::tools {

namespace {

void show_headway(uint64_t finished, uint64_t dispatches, double seconds_left) {
  constexpr double kLongSeconds = 300;
  const auto left = std::llround(seconds_left);
  show_progress(fmt::format("Dispatch {} of {}, {}:{:02}:{:02} left{}", finished, dispatches, left / 3600,
                            left / 60 % 60, left % 60,
                            seconds_left > kLongSeconds ? "; `minimize` reaches a fault sooner" : ""));
}

}  // namespace

int replay_trace(const library::ReplayFlags& options) {
  ReplayOptions shown = options;
  if (isatty(STDERR_FILENO) != 0) shown.device.on_headway = show_headway;
  const ReplayVerdict verdict = judge_trace(std::move(shown));
  clear_progress();
  if (options.json) {
    print_json(to_json(verdict));
  } else {
    fmt::print("{}{}", replay_text(verdict.result, verdict.device),
               verdict.repeats ? repeats_text(*verdict.repeats) : "");
    if (verdict.result.outcome == replay::Outcome::match && !options.checks.any()) {
      fmt::print(
          "A match shows that the results are the recorded ones. `--check all` looks for bugs inside the kernels.\n");
    }
    if (verdict.device == DeviceKind::emulator && options.request.code_object.empty() &&
        has_value_to_follow(part_of(verdict.result, place_of_failure(verdict.result)))) {
      fmt::print("`hsarr why {0}` follows that back to where it began, and `hsarr debug {0}` steps through it.\n",
                 printable(fmt::format("{}{}{}", options.request.trace, options.job.peers.empty() ? "" : " ",
                                       fmt::join(options.job.peers, " "))));
    }
  }
  if (const std::string complaint = why_inconclusive(verdict.result); !complaint.empty()) warn("{}", complaint);
  return exit_status(verdict.result);
}

}  // namespace hsarr::tools
