#include "engine/reduction/shortcut.h"

#include <ranges>

#include "analysis/reduce/steps.h"
#include "base/debug_log.h"
#include "model/progress.h"
#include "model/submission.h"
#include "model/walk.h"

namespace hsarr::engine {
namespace {

// Less work than this is soon replayed whole.
constexpr uint64_t kLongMicroseconds = 2'000'000, kManyWorkItems = uint64_t{1} << 26;
constexpr uint64_t kLargeUploads = 64 * kMiB;
constexpr size_t kGrowth = 8;  // So the replays that fail run a seventh of the dispatches at most.

constexpr uint64_t kNearNull = uint64_t{1} << 32;
constexpr uint32_t kApertureViolation = 41;  // An hsa_status_t.

// A kernel that lacks its input may well trap, or follow a null pointer, and that would pass for the recorded failure.
bool is_hard_to_mistake(schema::Failure::Reader failure) {
  using Kind = schema::Failure::Kind;
  return failure.getKind() == Kind::MEMORY_FAULT
             ? failure.getAddress() >= kNearNull
             : failure.getKind() == Kind::QUEUE_ERROR && failure.getCode() == kApertureViolation;
}

// What came before a recorded fault, by event.
struct Prelude {
  std::vector<uint64_t> finished;  // The program's dispatches. HIP's own carry out its uploads and fills.
  std::set<uint64_t> unfinished;   // Operations, by number.
  bool is_distinctive = false, is_slow = false;
  uint64_t uploaded_bytes = 0;

  explicit Prelude(TraceReader& trace) {
    TraceState state(trace);
    Progress progress;
    std::vector<std::pair<uint64_t, uint64_t>> dispatches;  // The event and the operation.
    uint64_t first_time = 0, work_items = 0;
    walk(trace, state, [&](Event event) {
      progress.apply(event);
      if (event.isWrite()) uploaded_bytes += event.getWrite().getData().getSize();
      if (event.isFailure() && !dispatches.empty()) {
        is_distinctive = is_hard_to_mistake(event.getFailure());
        is_slow = event.getTime() - first_time >= kLongMicroseconds || work_items >= kManyWorkItems;
      }
      if (!state.is_dispatch(event)) return;
      const hsa_kernel_dispatch_packet_t packet = packet_of(event.getPacket()).dispatch();
      const Kernel* kernel = state.kernel_at(packet.kernel_object);
      if (kernel && kernel->symbol.starts_with("__amd_rocclr_")) return;
      if (dispatches.empty()) first_time = event.getTime();
      dispatches.emplace_back(state.events(), operation_of(event));
      work_items += uint64_t{packet.grid_size_x} * packet.grid_size_y * packet.grid_size_z;
    });
    for (const auto& [event, operation] : dispatches) {
      progress.is_unfinished(operation) ? static_cast<void>(unfinished.insert(operation)) : finished.push_back(event);
    }
  }

  RangeSet all_but_last(size_t kept) const {
    RangeSet events;
    for (const uint64_t event : std::span(finished).first(finished.size() - kept)) events.add(Range::of(event, 1));
    return events;
  }
};

// Adds the writes, copies and fills whose bytes lead to no buffer that an unfinished dispatch is given.
void leave_out_unread(TraceReader& trace, const Prelude& prelude, RangeSet& left_out) {
  using Kind = analysis::Step::Kind;
  RangeSet wanted;
  const std::vector<analysis::Step> steps = analysis::steps_of(trace, {});
  for (const analysis::Step& step : steps | std::views::reverse) {
    const Range event = Range::of(step.event, 1);
    if (step.kind == Kind::check || step.kind == Kind::setup || left_out.overlaps(event)) continue;
    const auto& [reads, writes, exact] = step.footprint;
    if (!prelude.unfinished.contains(step.operation) && !writes.empty() &&
        std::ranges::none_of(writes, [&](Range range) { return wanted.overlaps(range); })) {
      left_out.add(event);
      continue;
    }
    for (const Range range : writes) wanted.remove(exact ? range : Range());
    for (const Range range : reads) wanted.add(range);
  }
}

}  // namespace

Shortcut find_shortcut(const ReplayRunner& runner, replay::Request request) {
  TraceReader trace(request.trace);
  const Prelude prelude(trace);
  if (!prelude.is_distinctive) return {};
  const size_t finished = prelude.finished.size();
  std::vector<RangeSet> attempts;
  if (prelude.uploaded_bytes >= kLargeUploads)
    leave_out_unread(trace, prelude, attempts.emplace_back(prelude.all_but_last(0)));
  for (size_t kept = 0; prelude.is_slow && kept * kGrowth < finished; kept = std::max(kGrowth, kept * kGrowth))
    attempts.push_back(prelude.all_but_last(kept));

  uint64_t replays = 0;
  for (RangeSet& left_out : attempts) {
    request.left_out = left_out;
    const replay::Result result = runner.run(request);
    ++replays;
    // What came from the trace may be what a dispatch that is left out had computed.
    if (result.outcome == replay::Outcome::hang || result.supplied_bytes != 0) break;
    if (!result.reproduced || !prelude.unfinished.contains(result.failure->operation.value_or(0))) continue;
    uint64_t steps = 0;
    for (const Range events : left_out.within()) steps += events.size();
    debug_log("minimize: the fault comes back without {} earlier steps", steps);
    return {std::move(left_out), replays};
  }
  return {.replays = replays};
}

}  // namespace hsarr::engine
