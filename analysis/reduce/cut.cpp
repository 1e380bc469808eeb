#include "analysis/reduce/cut.h"

#include <fmt/core.h>

#include "analysis/decode/packets.h"
#include "analysis/wording.h"
#include "hsarr/error.h"
#include "model/hostcall_listeners.h"
#include "model/order/work_model.h"
#include "model/progress.h"
#include "model/walk.h"

namespace hsarr::analysis {
namespace {

// The events after which a kernel may be waiting in `malloc`, for memory that HIP's listener thread has yet to
// allocate.
RangeSet awaiting_memory(TraceReader& trace) {
  RangeSet awaiting;
  HostcallListeners listeners(trace);
  std::map<uint64_t, uint64_t> callers;  // The event of each unfinished dispatch that can call the host.
  Progress progress;
  TraceState state(trace);
  walk(trace, state, [&](Event event) {
    progress.apply(event);
    listeners.apply(event);
    if (state.is_dispatch(event)) {
      const Kernel* kernel = state.kernel_at(kernel_object_of(event.getPacket()));
      if (kernel && kernel->calls_host) callers[event.getPacket().getOperation()] = state.events();
    } else if (event.isFinished()) {
      while (!callers.empty() && !progress.is_unfinished(callers.begin()->first)) callers.erase(callers.begin());

    } else if (event.isAllocate() && listeners.is_listener(event.getThread()) && !callers.empty()) {
      awaiting.add({callers.begin()->second, state.events()});
    }
  });
  return awaiting;
}

class CutFinder {
 public:
  CutFinder(const TraceState& state, Range wanted, RangeSet waits)
      : state_(state), wanted_(wanted), waits_(std::move(waits)) {}

  void apply(Event event) {
    const bool is_dispatch = state_.is_dispatch(event);
    done_ |= is_dispatch && cut_.dispatches.end >= wanted_.end;
    if (done_) return;
    if (state_.dispatches() <= wanted_.begin && is_idle_) cut_ = {{state_.events()}, {state_.dispatches()}};
    if (cut_.events.begin == state_.events()) running_.clear();

    // What follows the last dispatch belongs to the range until that is seen to end, and while it brings results.
    grows_ |= is_dispatch || !running_.empty() || event.isCheck();
    model_.apply(event);
    is_idle_ = model_.blocked().empty() && !waits_.overlaps(Range::of(state_.events(), 1));
    if (is_dispatch) running_.push_back(event.getPacket().getOperation());
    while (!running_.empty() && !model_.progress().is_unfinished(running_.back())) running_.pop_back();
    if (!grows_ || !is_idle_) return;
    grows_ = false;
    cut_.events.end = state_.events() + 1;
    cut_.dispatches.end = state_.dispatches() + is_dispatch;
  }

  bool is_done() const { return done_; }

  // After that, or after the last event.
  Cut cut() const {
    if (cut_.dispatches.end >= wanted_.end) return cut_;
    return {{cut_.events.begin, state_.events()}, {cut_.dispatches.begin, state_.dispatches()}};
  }

 private:
  const TraceState& state_;
  Range wanted_;
  RangeSet waits_;
  WorkModel model_{Evidence::all};
  std::vector<uint64_t> running_;  // Dispatches, up to the last that has not finished.
  Cut cut_;
  bool is_idle_ = true;  // No work waits for the host.
  bool grows_ = false;
  bool done_ = false;
};

Cut cut_around(TraceReader& trace, Range dispatches, const RangeSet& waits, bool& has_hostcalls) {
  TraceState state(trace);
  CutFinder finder(state, dispatches, waits);
  for (const Event event : trace.events()) {
    has_hostcalls |= event.isHostcallBuffer();
    finder.apply(event);
    if (finder.is_done()) break;
    state.apply(event);
  }
  if (state.dispatches() < dispatches.end) {
    throw Error(fmt::format("{} has {}, numbered from 0, so there is no dispatch {}", trace.path().string(),
                            counted(state.dispatches(), "dispatch", "dispatches"), dispatches.end - 1));
  }
  return finder.cut();
}

}  // namespace

Cut find_cut(TraceReader& trace, Range dispatches, const std::vector<Range>& waits) {
  RangeSet all_waits;
  for (const Range events : waits) all_waits.add(events);
  bool has_hostcalls = false;
  const Cut cut = cut_around(trace, dispatches, all_waits, has_hostcalls);
  if (!has_hostcalls) return cut;
  for (const Range events : awaiting_memory(trace).within()) all_waits.add(events);
  return cut_around(trace, dispatches, all_waits, has_hostcalls);
}

}  // namespace hsarr::analysis
