#include <fmt/core.h>

#include "analysis/wording.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {
namespace {

std::string range_text(Range dispatches) {
  return dispatches.size() == 1 ? fmt::format("dispatch {}", dispatches.begin)
                                : fmt::format("dispatches {}-{}", dispatches.begin, dispatches.end - 1);
}

}  // namespace

int trim(const TrimOptions& options) {
  warn_of_damage(options.trace);
  const TrimResult result = trim_trace(options);
  if (result.dispatches != options.dispatches) {
    warn("the range grew, since work at its edge was still waiting for a later step");
  }
  fmt::print("Wrote {} ({}): {}, a snapshot of {}, and checks of {} of results.\nOn the {} it replays to {}\n",
             options.output.string(), analysis::size_text(result.file_size), range_text(result.dispatches),
             analysis::size_text(result.contents.snapshot_bytes), analysis::size_text(result.contents.checked_bytes),
             name(result.device), outcome_text(result.trimmed));
  if (result.original.outcome == replay::Outcome::diverged) {
    warn("the snapshot and the checks come from a replay that {}", outcome_text(result.original));
  }
  if (result.hangs_anew()) {
    warn("a kernel may be waiting for what the host did after the range; try a longer one");
    return kExitHang;
  }
  if (result.replays_alike()) return kExitOk;
  warn("that is not how the range replays in {}; its results may depend on timing", options.trace.string());
  return kExitDiffers;
}

}  // namespace hsarr::tools
