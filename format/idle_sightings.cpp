#include "format/idle_sightings.h"

#include <unordered_map>
#include <vector>

namespace hsarr {

std::unordered_set<uint64_t> idle_sightings(TraceReader& trace) {
  std::unordered_set<uint64_t> idle;
  std::unordered_set<uint32_t> handler_threads;
  std::unordered_map<uint64_t, std::vector<uint64_t>> undecided;  // By signal.
  std::unordered_set<uint64_t> asked_about;                       // By the program, since it last set them.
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
      if (!asked_about.contains(signal)) undecided[signal].push_back(number);
    } else if (event.isWait() && !in_handler) {
      for (const auto condition : event.getWait()) asked_about.insert(condition.getSignal());
    } else if (event.isObserve()) {
      asked_about.insert(signal);
      if (const auto node = undecided.extract(signal)) idle.insert(node.mapped().begin(), node.mapped().end());
    } else if (in_handler && (event.isChangeSignal() || event.isPacket() || event.isCopy())) {
      undecided.erase(handled_signal);
    }
    if (event.isChangeSignal() || event.isDestroySignal()) {
      const uint64_t reset = event.isChangeSignal() ? event.getChangeSignal().getSignal() : event.getDestroySignal();
      undecided.erase(reset);
      asked_about.erase(reset);
    }
    ++number;
  }
  return idle;
}

}  // namespace hsarr
