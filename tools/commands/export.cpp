#include <fmt/core.h>

#include "analysis/export/html_report.h"
#include "analysis/export/perfetto.h"
#include "analysis/output_file.h"
#include "engine/debug/why.h"
#include "hsarr/error.h"
#include "tools/commands/commands.h"
#include "tools/commands/inspect_code.h"
#include "tools/printing/progress.h"

namespace hsarr::tools {
namespace {

std::optional<Origins> origins_for(const ExportOptions& options, DeviceKind device, const replay::Result& result) {
  if (device != DeviceKind::emulator || !has_value_to_follow(result)) return std::nullopt;
  try {
    History history({options.device, options.request, {}, kDefaultHistoryMib, show_progress_or_stop});
    Origins origins = origins_of_failure(history, kBriefEffort);
    clear_progress();
    return origins;
  } catch (const Error& error) {
    clear_progress();
    warn("the page does not say where the value came from: {}", error.what());
    return std::nullopt;
  }
}

// A page about a trace that cannot be replayed is still worth having.
analysis::Verdict verdict_on(const ExportOptions& options) {
  if (options.no_replay) return {.circumstances = "No replay was asked for."};
  try {
    const ReplayRunner runner(options.request.trace, device_for(options.checks, options.device));
    const replay::Result result =
        investigate(runner, options.request, {.checks = options.checks, .is_for_people = true});
    return {result,
            fmt::format("Replayed on the {} with ROCr {}.", name(runner.device().kind()), result.runtime_version),
            origins_for(options, runner.device().kind(), result)};
  } catch (const Error& error) {
    warn("the page has no verdict: {}", error.what());
    return {.circumstances = error.what()};
  }
}

void export_html(TraceReader& trace, const ExportOptions& options) {
  const analysis::Summary summary = analysis::summarize(trace, inspect_code);
  analysis::write_whole(options.output, html_report(trace, summary, verdict_on(options)));
}

}  // namespace

int export_trace(const ExportOptions& options) {
  if (options.checks.any() && (options.format != "html" || options.no_replay)) {
    throw Error("--check adds to the replay of --format html; leave it out, or ask for that");
  }
  if (options.format == "cpp") return export_cpp(options);
  TraceReader trace(options.request.trace);
  analysis::require_distinct(options.output, options.request.trace);
  analysis::require_writable(options.output);
  if (options.format == "html") export_html(trace, options);
  if (options.format == "perfetto") analysis::export_perfetto(trace, options.output);
  if (!trace.complete()) warn("{} is incomplete: {}", options.request.trace, trace.shortfall());
  fmt::print("Wrote {}\n", options.output.string());
  return kExitOk;
}

}  // namespace hsarr::tools
