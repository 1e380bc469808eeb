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

std::optional<Origins> origins_for(const ExportOptions& options, DeviceKind device, const replay::Result& whole) {
  const replay::Result& result = part_of(whole, place_of_failure(whole));
  if (device != DeviceKind::emulator || !has_value_to_follow(result)) return std::nullopt;
  try {
    History history({options.device,
                     options.request,
                     {},
                     kDefaultHistoryMib,
                     show_progress_or_stop,
                     {options.job.peers, result.rank}});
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
    const replay::Request request = join(options.request, options.job);
    const ReplayRunner runner(request, device_for(options.checks, options.device));
    const replay::Result result = investigate(runner, request, {.checks = options.checks, .is_for_people = true});
    return {result,
            fmt::format("Replayed on the {} with ROCr {}.", name(runner.device().kind()), result.runtime_version),
            origins_for(options, runner.device().kind(), result)};
  } catch (const Error& error) {
    warn("the page has no verdict: {}", error.what());
    return {.circumstances = error.what()};
  }
}

void export_html(const OpenJob& traces, const ExportOptions& options) {
  const std::vector<analysis::Summary> summaries = analysis::summaries_of(traces.members(), inspect_code);
  analysis::write_whole(options.output, html_report(traces.members(), summaries, verdict_on(options), traces.job()));
}

}  // namespace

int export_trace(const ExportOptions& options) {
  if (options.checks.any() && (options.format != "html" || options.no_replay)) {
    throw Error("--check adds to the replay of --format html; leave it out, or ask for that");
  }
  if (options.format == "cpp" && !options.job.peers.empty())
    throw Error(
        "a C++ project is one process, and cannot stand for a job; send the traces, which `hsarr minimize` shrinks");
  if (options.format == "cpp") return export_cpp(options);
  const Paths paths = options.job.with(options.request.trace);
  const OpenJob traces(paths);
  for (const std::filesystem::path& path : paths) analysis::require_distinct(options.output, path);
  analysis::require_writable(options.output);
  if (options.format == "html") export_html(traces, options);
  if (options.format == "perfetto") analysis::export_perfetto(traces.members(), options.output);
  for (const Member& member : traces.members()) {
    if (!member.trace.complete()) warn("{} is incomplete: {}", member.trace.path().string(), member.trace.shortfall());
  }
  fmt::print("Wrote {}\n", options.output.string());
  return kExitOk;
}

}  // namespace hsarr::tools
