#include "analysis/reduce/trim.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "analysis/output_file.h"
#include "analysis/wording.h"
#include "hsarr/error.h"
#include "tools/commands/commands.h"
#include "tools/recording/origin.h"
#include "tools/reduction/reduction.h"
#include "tools/replay/report.h"

namespace hsarr::tools {
namespace {

using replay::Outcome;

std::string range_text(Range dispatches) {
  return dispatches.size() == 1 ? fmt::format("dispatch {}", dispatches.begin)
                                : fmt::format("dispatches {}-{}", dispatches.begin, dispatches.end - 1);
}

}  // namespace

int trim(const TrimOptions& options) {
  warn_of_damage(options.trace);
  TraceReader trace(options.trace);
  analysis::require_distinct(options.output, options.trace);
  analysis::require_writable(options.output);
  analysis::Cut cut = analysis::find_cut(trace, options.dispatches);
  const ReplayRunner runner(options.trace, options.device);

  // A range that grows may end where other work waits.
  const replay::Request request{.trace = options.trace, .timeout = options.timeout};
  analysis::Footprints footprints;
  replay::Result original;
  for (uint64_t replayed = 0; replayed < cut.events.end;) {
    replay::Request scouting = request;
    scouting.stop_before_event = replayed = cut.events.end;
    scouting.passes_waits = true;
    original = investigate(runner, scouting, asking_for(footprints, options.dependencies));
    if (original.outcome == Outcome::unsupported) throw Unsupported(original.failure->message);
    cut = analysis::find_cut(trace, options.dispatches, original.waits);
  }

  const auto memory_before = [&](uint64_t event, const std::vector<Range>& ranges) -> std::optional<File> {
    replay::Request saving = request;
    saving.stop_before_event = event;
    saving.save_ranges = ranges;
    saving.save_to = runner.scratch_file("memory");
    if (stopped_early(investigate(runner, saving))) return std::nullopt;
    return File::open(saving.save_to, O_RDONLY);
  };
  analysis::StagedFile output(options.output);
  const analysis::Trimmed trimmed = analysis::trim(trace, cut, footprints, memory_before, output.path());
  inherit_origin(output.path(), options.trace);
  const replay::Result result = investigate(runner, {.trace = output.path(), .timeout = options.timeout});
  const uint64_t size = std::filesystem::file_size(output.path());
  output.deliver();

  if (cut.dispatches != options.dispatches) {
    warn("the range grew, since work at its edge was still waiting for a later step");
  }
  fmt::print("Wrote {} ({}): {}, a snapshot of {}, and checks of {} of results.\nOn the {} it replays to {}\n",
             options.output.string(), analysis::size_text(size), range_text(cut.dispatches),
             analysis::size_text(trimmed.snapshot_bytes), analysis::size_text(trimmed.checked_bytes),
             name(runner.device().kind()), outcome_text(result));
  if (original.outcome == Outcome::diverged) {
    warn("the snapshot and the checks come from a replay that {}", outcome_text(original));
  }
  if (result.outcome == Outcome::hang && !result.reproduced) {
    warn("a kernel may be waiting for what the host did after the range; try a longer one");
    return kExitHang;
  }
  if (result.outcome == original.outcome || (!result.failure && !stopped_early(original))) return kExitOk;
  warn("that is not how the range replays in {}; its results may depend on timing", options.trace.string());
  return kExitDiffers;
}

}  // namespace hsarr::tools
