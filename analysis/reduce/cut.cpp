#include "analysis/reduce/cut.h"

#include <fmt/core.h>

#include "analysis/decode/packets.h"
#include "analysis/order/work_model.h"
#include "analysis/walk.h"
#include "analysis/wording.h"
#include "hsarr/error.h"

namespace hsarr::analysis {
namespace {

bool covers(schema::Finished::Reader finished, uint64_t operation) {
  bool covered = false;
  for (const uint64_t last : finished.getThrough()) covered |= last >= operation;
  for (const uint64_t only : finished.getOnly()) covered |= only == operation;
  return covered;
}

// The events after which a kernel may be waiting in `malloc`, for memory that HIP's listener thread has yet to
// allocate. The listener is the one that waits for any change of a signal.
RangeSet awaiting_memory(TraceReader& trace) {
  RangeSet awaiting;
  std::unordered_map<uint32_t, bool> listens;  // By thread.
  std::map<uint64_t, uint64_t> callers;        // The event of each unfinished dispatch that can call the host.
  TraceState state(trace);
  walk(trace, state, [&](Event event) {
    if (state.is_dispatch(event)) {
      const Kernel* kernel = state.kernel_at(kernel_object_of(event.getPacket()));
      if (kernel && kernel->calls_host) callers[event.getPacket().getOperation()] = state.events();
    } else if (event.isFinished()) {
      while (!callers.empty() && covers(event.getFinished(), callers.begin()->first)) callers.erase(callers.begin());
    } else if (event.isWait() && event.getWait().size() == 1) {
      listens[event.getThread()] = event.getWait()[0].getCondition() == HSA_SIGNAL_CONDITION_NE;
    } else if (event.isAllocate() && listens[event.getThread()] && !callers.empty()) {
      awaiting.add({callers.begin()->second, state.events()});
    }
  });
  return awaiting;
}

class CutFinder {
 public:
  CutFinder(const TraceState& state, Range wanted, RangeSet awaiting_memory)
      : state_(state), wanted_(wanted), awaiting_memory_(std::move(awaiting_memory)) {}

  void apply(Event event) {
    const bool is_dispatch = state_.is_dispatch(event);
    done_ |= is_dispatch && cut_.dispatches.end >= wanted_.end;
    if (done_) return;
    if (state_.dispatches() <= wanted_.begin && is_idle_) cut_ = {{state_.events()}, {state_.dispatches()}};

    // What follows the last dispatch belongs to the range until that is seen to end, and while it brings results.
    grows_ |= is_dispatch || running_ != 0 || event.isCheck();
    model_.apply(event);
    is_idle_ = model_.blocked().empty() && !awaiting_memory_.overlaps(Range::of(state_.events(), 1));
    if (is_dispatch) running_ = event.getPacket().getOperation();
    if (event.isFinished() && covers(event.getFinished(), running_)) running_ = 0;
    if (!grows_ || !is_idle_) return;
    grows_ = false;
    cut_.events.end = state_.events() + 1;
    cut_.dispatches.end = state_.dispatches() + is_dispatch;
  }

  // After the last event.
  Cut cut() const {
    if (cut_.dispatches.end >= wanted_.end) return cut_;
    return {{cut_.events.begin, state_.events()}, {cut_.dispatches.begin, state_.dispatches()}};
  }

 private:
  const TraceState& state_;
  Range wanted_;
  RangeSet awaiting_memory_;
  WorkModel model_{Evidence::all};
  uint64_t running_ = 0;
  Cut cut_;
  bool is_idle_ = true;  // No work waits for the host.
  bool grows_ = false;
  bool done_ = false;
};

}  // namespace

Cut find_cut(TraceReader& trace, Range dispatches) {
  TraceState state(trace);
  CutFinder finder(state, dispatches, awaiting_memory(trace));
  walk(trace, state, [&](Event event) { finder.apply(event); });
  if (state.dispatches() < dispatches.end) {
    throw Error(fmt::format("{} has {}, numbered from 0, so there is no dispatch {}", trace.path().string(),
                            counted(state.dispatches(), "dispatch", "dispatches"), dispatches.end - 1));
  }
  return finder.cut();
}

}  // namespace hsarr::analysis
