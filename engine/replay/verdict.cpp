#include "engine/replay/verdict.h"

#include <nlohmann/json.hpp>

#include "analysis/output_file.h"
#include "engine/replay/locate.h"
#include "engine/replay/variation.h"

namespace hsarr::engine {
namespace {

bool has_failed(const replay::Result& result) {
  const auto is_mistake = [](const Finding& finding) { return finding.kind != FindingKind::write; };
  return result.failure || std::ranges::any_of(result.findings, is_mistake);
}

// Gives the first replay that failed, or else the last. That is also the one that -o records.
replay::Result replay_repeatedly(const ReplayRunner& runner, const ReplayOptions& options, Repeats& repeats) {
  const auto good_runtime =
      runner_under(options.good_runtime, options.request, device_for(options.checks, options.device));
  analysis::StagedFile output(options.output);
  replay::Result shown;
  for (replay::Request request = options.request; repeats.runs < options.repeat.value_or(1); ++request.seed) {
    for (replay::Request& peer : request.peers) peer.seed = request.seed;
    const bool is_open = repeats.failures == 0;
    replay::Result result =
        investigate(runner, request, {options.checks, is_open ? output.path() : "", {}, {good_runtime.get()}, is_open});
    allow_for_variation(request, device_for(options.checks, options.device), result);
    ++repeats.runs;
    repeats.failures += has_failed(result);
    if (!is_open) continue;
    if (has_failed(result) && request.schedule == replay::Schedule::random) repeats.seed = request.seed;
    shown = std::move(result);
  }
  output.deliver();
  return shown;
}

}  // namespace

ReplayVerdict judge_trace(ReplayOptions options) {
  options.request = join(options.request, options.job);
  analysis::require_distinct(options.output, options.request.trace);
  analysis::require_distinct(options.output, options.request.code_object, "code object");
  const DeviceOptions device = device_for(options.checks, options.device);
  const ReplayRunner runner(options.request, device);
  Repeats repeats;
  replay::Result result = replay_repeatedly(runner, options, repeats);
  if (!options.request.code_object.empty() || !options.good_runtime.empty()) {
    locate_divergence(options.request, device, options.good_runtime, result);
  }
  return {std::move(result), runner.device().kind(), options.repeat ? std::optional(repeats) : std::nullopt};
}

nlohmann::ordered_json to_json(const ReplayVerdict& verdict) {
  nlohmann::ordered_json json = to_json(verdict.result, verdict.device);
  if (verdict.repeats) json["repeat"] = to_json(*verdict.repeats);
  return json;
}

}  // namespace hsarr::engine
