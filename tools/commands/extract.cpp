#include "analysis/export/extract.h"

#include <fmt/core.h>

#include "analysis/output_file.h"
#include "engine/replay/report.h"
#include "hsa/kernel_names.h"
#include "model/walk.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {
namespace {

using analysis::made_folder;
using replay::Outcome;

// The trace that is named first, with its peers.
replay::Request request_for(const ExtractOptions& options) {
  Requests ranks = ranks_of(join(options.request, options.job));
  const size_t named = std::ranges::find(ranks, options.request.trace, &replay::Request::trace) - ranks.begin();
  return focus_on(ranks, named % ranks.size());
}

replay::Result own_result(const ReplayRunner& runner, const replay::Request& request,
                          const InvestigationOptions& asked = {}) {
  const replay::Result whole = investigate(runner, request, asked);
  return part_of(whole, place_of(request));
}

// Only the emulator says what a dispatch touches.
analysis::BufferPlan sliced(const ExtractOptions& options, const ReplayRunner& runner, analysis::BufferPlan plan) {
  if (options.whole_buffers || !has_arenas(plan)) return plan;
  replay::Request request = options.request;
  request.stop_before_event = plan.start_event + 1;
  RangeSet touched;
  const auto note = [&](size_t place, uint64_t operation, const analysis::KernelAccesses& accesses) {
    if (place != place_of(request)) return;
    for (const auto* ranges : {&accesses.reads, &accesses.writes, &accesses.atomic_reads, &accesses.atomic_writes}) {
      for (const Range range : operation == plan.operation ? *ranges : std::vector<Range>()) touched.add(range);
    }
  };
  // One that stops early has touched only a part.
  if (runner.device().kind() == DeviceKind::emulator &&
      stopped_early(own_result(runner, request, {.on_accesses = note})))
    touched = {};
  slice_arenas(plan, touched);
  return plan;
}

// Returns how the replay went up to that moment.
replay::Result save_buffers(const ExtractOptions& options, const ReplayRunner& runner, const analysis::BufferPlan& plan,
                            bool after) {
  replay::Request request = options.request;
  request.stop_before_event = plan.start_event + after;

  for (const auto& buffer : plan.buffers) request.wanted_memory.push_back(buffer.range);
  File memory;
  replay::Result result = own_result(runner, request, {.memory = &memory});
  const char* moment = after ? "after" : "before";
  if (stopped_early(result)) {
    fmt::print("No buffers {} dispatch {}. The replay ends in {}\n", moment, plan.dispatch, outcome_text(result));
    return result;
  }
  fmt::print("Buffers {} dispatch {} ({}), replayed on the {}\n", moment, plan.dispatch, shown_name(plan.kernel),
             name(runner.device().kind()));
  if (result.outcome == Outcome::diverged) fmt::print("  By then the replay has {}\n", outcome_text(result));
  if (plan.buffers.empty()) return result;
  const auto folder = made_folder(options.output / fmt::format("{}-{}", moment, plan.dispatch));
  write_buffers(plan, memory, options.type, folder);
  for (const auto& buffer : plan.buffers)
    fmt::print("  {}.bin, .npy: {}\n", (folder / buffer.name).string(), buffer.description);
  return result;
}

}  // namespace

int extract(const ExtractOptions& given) {
  ExtractOptions options = given;
  options.request = request_for(given);
  using analysis::BufferChoice;
  warn_of_damage(options.request.trace);
  TraceReader trace(options.request.trace);
  const auto chosen =
      options.dispatch ? std::optional(plan_buffers(trace, *options.dispatch, BufferChoice::arguments)) : std::nullopt;
  const std::vector<std::string> code =
      analysis::extract_code(trace, made_folder(options.output / "code"), options.all_kernels);
  fmt::print("Code objects\n");
  for (const std::string& line : code) fmt::print("  {}\n", line);

  const ReplayRunner runner(options.request, options.device);
  if (chosen) {
    const analysis::BufferPlan plan = sliced(options, runner, *chosen);
    const replay::Result before = save_buffers(options, runner, plan, false);
    if (!stopped_early(before)) save_buffers(options, runner, plan, true);
    return exit_status(before);
  }

  // The moment of most interest: just before the dispatch that fails, or else after the last.
  const replay::Result whole = own_result(runner, options.request);
  fmt::print("The whole replay gives {}\n", outcome_text(whole));
  if (whole.outcome == Outcome::unsupported) return kExitUnsupported;
  const uint64_t dispatches = count_dispatches(trace.path());
  if (dispatches == 0) return kExitOk;
  const bool has_culprit = stopped_early(whole) && whole.failure && whole.failure->dispatch;
  const uint64_t dispatch = has_culprit ? *whole.failure->dispatch : dispatches - 1;
  const analysis::BufferPlan plan = plan_buffers(trace, dispatch, BufferChoice::all_used);
  return exit_status(save_buffers(options, runner, has_culprit ? sliced(options, runner, plan) : plan, !has_culprit));
}

}  // namespace hsarr::tools
