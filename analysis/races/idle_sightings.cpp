#include "analysis/races/idle_sightings.h"

#include <unordered_map>
#include <vector>

#include "analysis/order/submission.h"

namespace hsarr::analysis {

std::unordered_set<uint64_t> idle_sightings(TraceReader& trace) {
  std::unordered_set<uint64_t> idle;
  std::unordered_set<uint32_t> handler_threads;
  std::unordered_map<uint64_t, std::vector<uint64_t>> undecided;  // By signal.
  uint64_t handled_signal = 0;
  uint64_t number = 0;
  for (const Event event : trace.events()) {
    const uint64_t signal = event.isObserve() ? event.getObserve().getSignal() : 0;
    if (event.isObserve() && !event.hasCall()) {
      handler_threads.insert(event.getThread());
      handled_signal = signal;
    }
    const bool in_handler = handler_threads.contains(event.getThread());
    if (event.isObserve() && in_handler) {
      undecided[signal].push_back(number);
    } else if (event.isObserve()) {
      if (const auto node = undecided.extract(signal)) idle.insert(node.mapped().begin(), node.mapped().end());
    } else if (in_handler && (event.isChangeSignal() || is_submission(event))) {
      undecided.erase(handled_signal);
    }
    if (event.isChangeSignal()) undecided.erase(event.getChangeSignal().getSignal());
    if (event.isDestroySignal()) undecided.erase(event.getDestroySignal());
    ++number;
  }
  return idle;
}

}  // namespace hsarr::analysis
