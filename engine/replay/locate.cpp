#include "engine/replay/locate.h"

#include <fmt/core.h>

#include "analysis/decode/packets.h"
#include "engine/replay/runner.h"
#include "hsa/kernel_names.h"
#include "model/walk.h"

namespace hsarr::engine {
namespace {

const Finding* divergence_of(const replay::Result& result) {
  return result.failure && result.failure->kind == FindingKind::divergence ? &*result.failure : nullptr;
}

// The replayer marks each dispatch with the number that it has in the trace being replayed.
std::optional<uint64_t> original_operation(const std::filesystem::path& recorded_replay, uint64_t operation) {
  TraceReader trace(recorded_replay);
  for (const Event event : trace.events()) {
    if (event.isPacket() && event.getPacket().getOperation() == operation) {
      return packet_of(event.getPacket()).dispatch().reserved2;
    }
  }
  return std::nullopt;
}

// A recorded replay has the original's addresses, but its own numbers and allocations.
std::optional<Finding> in_terms_of(const std::filesystem::path& original, uint64_t operation, Finding failure) {
  TraceReader trace(original);
  TraceState state(trace);
  std::optional<Finding> restated;
  walk(trace, state, [&](Event event) {
    if (!state.is_dispatch(event) || event.getPacket().getOperation() != operation) return;
    const Buffer* buffer = state.buffer_at(*failure.address);
    failure.dispatch = state.dispatches();
    failure.event = state.events();
    failure.operation = operation;
    failure.buffer = buffer ? std::optional(buffer->range.begin) : std::nullopt;
    failure.message =
        fmt::format("dispatch {} ({}) is the first whose outputs differ from the good side's, at {}: {}",
                    *failure.dispatch, shown_name(failure.kernel), state.describe(*failure.address), failure.values);
    restated = failure;
  });
  return restated;
}

// Records the good side with checkpoints, and replays that on the other.
void compare_sides(const ReplayRunner& good, const ReplayRunner& other, replay::Request request,
                   replay::Result& result) {
  const std::string original = request.trace;
  request.trace = good.scratch_file("good-side");
  const replay::Result reference =
      good.record({.trace = original, .timeout = request.timeout, .mendings = result.mendings},
                  good.device().settings(), request.trace)
          .result;
  if (reference.failure) {
    result.notes.push_back("The good side fails too: " + reference.failure->message.text());
    if (reference.outcome != replay::Outcome::diverged) return;
  }

  const replay::Result second = other.run(request);
  const Finding* failure = divergence_of(second);
  if (!failure || !failure->dispatch) {
    result.notes.emplace_back("A replay of both sides did not single out a dispatch.");
  } else if (const auto operation = original_operation(request.trace, *failure->operation)) {
    result.failure = in_terms_of(original, *operation, *failure).value_or(*result.failure);
  }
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
  // The replay of a job cannot be recorded.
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
