#pragma once

// Which threads answer the calls of running kernels: printf, assert and malloc. A hostcall buffer names a signal, its
// doorbell, and a listener is a thread whose latest wait was for one. What a listener allocates is an answer.

#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "format/trace_reader.h"

namespace hsarr {

class HostcallListeners {
 public:
  explicit HostcallListeners(TraceReader& trace) : trace_(trace) {}

  void apply(Event event);  // Every event, in order.

  bool is_doorbell(uint64_t signal) const { return doorbells_.contains(signal); }
  bool is_listener(uint32_t thread) const { return doorbell_of(thread).has_value(); }
  std::optional<uint64_t> doorbell_of(uint32_t thread) const;
  const std::unordered_set<uint64_t>& doorbells() const { return doorbells_; }

 private:
  void find_doorbells();

  TraceReader& trace_;
  uint64_t events_ = 0;
  std::map<uint64_t, uint64_t> doorbell_by_event_;  // Of each `hostcallBuffer` event. Found when the first one comes.
  std::unordered_set<uint64_t> doorbells_;
  std::unordered_map<uint32_t, uint64_t> last_awaited_;
};

}  // namespace hsarr
