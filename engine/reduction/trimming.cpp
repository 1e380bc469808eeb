#include "engine/reduction/trimming.h"

#include "analysis/output_file.h"
#include "engine/recording/origin.h"
#include "engine/replay/report.h"
#include "hsarr/error.h"

namespace hsarr::engine {

bool TrimResult::replays_alike() const {
  return trimmed.outcome == original.outcome || (!trimmed.failure && !stopped_early(original));
}

TrimResult trim_trace(const TrimOptions& options) {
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
    if (original.outcome == replay::Outcome::unsupported) throw Unsupported(original.failure->message.text());
    cut = analysis::find_cut(trace, options.dispatches, original.waits);
  }

  const auto memory_before = [&](uint64_t event, const std::vector<Range>& ranges) -> std::optional<File> {
    replay::Request saving = request;
    saving.stop_before_event = event;
    saving.wanted_memory = ranges;
    File memory;
    if (stopped_early(investigate(runner, saving, {.memory = &memory}))) return std::nullopt;
    return memory;
  };
  analysis::StagedFile output(options.output);
  const analysis::Trimmed trimmed = analysis::trim(trace, cut, footprints, memory_before, output.path());
  inherit_origin(output.path(), options.trace);
  const replay::Result result = investigate(runner, {.trace = output.path(), .timeout = options.timeout});
  const uint64_t size = std::filesystem::file_size(output.path());
  output.deliver();
  return {cut.dispatches, trimmed, size, runner.device().kind(), original, result};
}

}  // namespace hsarr::engine
