#include "engine/reduction/shortcut.h"

#include "base/debug_log.h"
#include "model/progress.h"
#include "model/submission.h"
#include "model/walk.h"

namespace hsarr::engine {
namespace {

// Less work than this is soon replayed whole.
constexpr uint64_t kLongMicroseconds = 2'000'000, kManyWorkItems = uint64_t{1} << 26;
constexpr size_t kGrowth = 8;  // So the replays that fail run a seventh of the dispatches at most.

constexpr uint64_t kNearNull = uint64_t{1} << 32;
constexpr uint32_t kApertureViolation = 41;  // An hsa_status_t.

// A kernel that lacks its input may well trap, or follow a null pointer, and that would pass for the recorded failure.
bool is_distinctive(schema::Failure::Reader failure) {
  using Kind = schema::Failure::Kind;
  return failure.getKind() == Kind::MEMORY_FAULT
             ? failure.getAddress() >= kNearNull
             : failure.getKind() == Kind::QUEUE_ERROR && failure.getCode() == kApertureViolation;
}

// The program's dispatches that had finished, by operation. HIP's own stay, since they carry out its uploads and fills.
std::vector<uint64_t> slow_work_before_fault(const std::string& path) {
  TraceReader trace(path);
  TraceState state(trace);
  Progress progress;
  std::vector<uint64_t> dispatches;
  uint64_t first_time = 0, work_items = 0;
  bool is_worth_it = false;
  walk(trace, state, [&](Event event) {
    progress.apply(event);
    if (event.isFailure() && !dispatches.empty()) {
      is_worth_it = is_distinctive(event.getFailure()) &&
                    (event.getTime() - first_time >= kLongMicroseconds || work_items >= kManyWorkItems);
    }
    if (!state.is_dispatch(event)) return;
    const hsa_kernel_dispatch_packet_t packet = packet_of(event.getPacket()).dispatch();
    const Kernel* kernel = state.kernel_at(packet.kernel_object);
    if (kernel && kernel->symbol.starts_with("__amd_rocclr_")) return;
    if (dispatches.empty()) first_time = event.getTime();
    dispatches.push_back(operation_of(event));
    work_items += uint64_t{packet.grid_size_x} * packet.grid_size_y * packet.grid_size_z;
  });
  std::erase_if(dispatches, [&](uint64_t operation) { return !is_worth_it || progress.is_unfinished(operation); });
  return dispatches;
}

}  // namespace

Shortcut find_shortcut(const ReplayRunner& runner, replay::Request request) {
  const std::vector<uint64_t> finished = slow_work_before_fault(request.trace);
  uint64_t replays = 0;
  for (size_t kept = 0; kept * kGrowth < finished.size(); kept = std::max(kGrowth, kept * kGrowth)) {
    request.left_out = {};
    for (const uint64_t operation : std::span(finished).first(finished.size() - kept))
      request.left_out.add(Range::of(operation, 1));
    const replay::Result result = runner.run(request);
    ++replays;
    // What came from the trace may be what a dispatch that is left out had computed.
    if (result.outcome == replay::Outcome::hang || result.supplied_bytes != 0) break;
    if (!result.reproduced || std::ranges::binary_search(finished, result.failure->operation.value_or(0))) continue;
    debug_log("minimize: the fault comes back without {} earlier dispatches", finished.size() - kept);
    return {std::move(request.left_out), replays};
  }
  return {.replays = replays};
}

}  // namespace hsarr::engine
