#include "engine/replay/locate.h"

#include <fmt/core.h>

#include "engine/replay/runner.h"
#include "hsa/kernel_names.h"
#include "model/trace_state.h"

namespace hsarr::engine {
namespace {

const Finding* divergence_of(const replay::Result& result) {
  return result.failure && result.failure->kind == FindingKind::divergence ? &*result.failure : nullptr;
}

std::string place_of_difference(const std::filesystem::path& path, const Finding& failure) {
  TraceReader trace(path);
  TraceState state(trace);
  for (const Event event : trace.events()) {
    if (state.events() == failure.event) break;
    state.apply(event);
  }
  return state.describe(*failure.address);
}

// Gives the replay's result.
replay::Result add_outputs(const ReplayRunner& runner, const replay::Request& request,
                           std::map<uint64_t, RangeSet>& outputs) {
  ReplaySetup setup{.device = runner.device(), .request = request, .logs_accesses = true};
  setup.settings.report_accesses = true;
  ReplayOutput output = std::move(runner.run_all({setup}).front());
  output.accesses.for_each([&](uint64_t operation, const analysis::KernelAccesses& accesses) {
    RangeSet& written = outputs[operation];
    for (const auto* ranges : {&accesses.writes, &accesses.atomic_writes}) {
      for (const Range range : *ranges) written.add(range.widened(kPageSize));
    }
  });
  return std::move(output.result);
}

// The good side writes what each dispatch leaves, and the other is held to that. The emulator first tells where either
// side's dispatches write, so that nothing else need be read.
void compare_sides(const ReplayRunner& good, const ReplayRunner& other, const replay::Request& request,
                   replay::Result& result) {
  replay::Request good_side = bare_request(request);
  good_side.mendings = result.mendings;
  if (result.diverged_at) good_side.stop_before_event = *result.diverged_at + 1;
  replay::Request other_side = good_side;
  other_side.code_object = request.code_object;
  other_side.in_place_of = request.in_place_of;
  good_side.list_supplies = !request.code_object.empty();
  const auto limit_supplies_by = [&](const replay::Result& originals) {
    if (good_side.list_supplies) other_side.allowed_supplies = originals.supplies;
  };

  std::map<uint64_t, RangeSet> outputs;
  if (other.device().kind() == DeviceKind::emulator) {
    limit_supplies_by(add_outputs(good, good_side, outputs));
    add_outputs(other, other_side, outputs);
  }
  good_side.outputs = other_side.outputs = std::move(outputs);
  good_side.locates = other_side.locates = good_side.writes_reference = true;
  good_side.reference = other_side.reference = good.scratch_file("good-side");
  const replay::Result reference = good.run(good_side);
  if (reference.failure) {
    result.notes.push_back("The good side fails too: " + reference.failure->message.text());
    if (reference.outcome != replay::Outcome::diverged) return;
  }

  limit_supplies_by(reference);
  const replay::Result second = other.run(other_side);
  const Finding* failure = divergence_of(second);
  if (!failure || !failure->exact || !failure->dispatch) {
    result.notes.emplace_back("A replay of both sides did not single out a dispatch.");
    return;
  }
  result.failure = *failure;
  result.failure->message = fmt::format(
      "dispatch {} ({}) is the first whose outputs differ from the good side's, at {}: {}", *failure->dispatch,
      shown_name(failure->kernel), place_of_difference(request.trace, *failure), failure->values);
}

void locate_in_rank(const replay::Request& request, const DeviceOptions& options,
                    const std::filesystem::path& good_runtime, replay::Result& result) {
  if (!divergence_of(result) || request.schedule != replay::Schedule::serial) return;
  const ReplayRunner runner(request, options);

  // A bad copy would give a dispatch other inputs. Replacing kernels cannot have caused one.
  if (request.code_object.empty()) {
    replay::Request checking = bare_request(request);
    checking.check_copies = true;
    const replay::Result strict = runner.run(checking);
    if (const Finding* failure = divergence_of(strict); failure && failure->exact) {
      result.failure = *failure;
      return;
    }
  }
  if (result.failure->exact || request.job || (request.code_object.empty() && good_runtime.empty())) return;

  DeviceOptions good = options;
  if (!good_runtime.empty()) good.runtime = good_runtime;
  compare_sides(ReplayRunner(request.trace, good), runner, request, result);
}

}  // namespace

void locate_divergence(const replay::Request& request, const DeviceOptions& options,
                       const std::filesystem::path& good_runtime, replay::Result& result) {
  revise_ranks(request, result, [&](const replay::Request& rank, replay::Result& own) {
    locate_in_rank(rank, options, good_runtime, own);
  });
}

}  // namespace hsarr::engine
