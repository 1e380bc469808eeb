#pragma once

// Which barriers, signal changes and waits a reduced trace still needs.
//
// Work that is kept must stay ordered as it was, through any chain of queues, signals and host waits. So each queue
// and signal carries the kept operations that it may stand for, and matters until the host has seen those finish.
// Everything else finishes at once as far as the kept work can tell, and leaves only a new value in a signal.

#include <map>
#include <unordered_map>
#include <unordered_set>

#include "model/order/work_model.h"
#include "model/submission.h"

namespace hsarr::analysis {

class OrderFilter {
 public:
  // `model` is up to date with the events before the one in question.
  explicit OrderFilter(const WorkModel& model) : model_(model) {}

  // Whether the operation must stay, if only as a hollow one. One that is `kept` must.
  bool admit(const Submission& submission, bool kept);
  // Whether the observation must stay.
  bool admit(schema::Observation::Reader observation);

  bool matters(uint64_t signal) const;
  bool is_busy(uint64_t queue) const;

  void pin(uint64_t signal) { pinned_.insert(signal); }  // A kernel has its handle, so it always matters.
  bool is_pinned(uint64_t signal) const { return pinned_.contains(signal); }
  void forget(uint64_t signal);

 private:
  // The last operation of each queue. A copy, or a packet that ends out of order, is a queue of its own.
  using Clock = std::map<uint64_t, uint64_t>;

  struct Signal {
    Clock completes;  // What has finished once its pending decrements have come.
    Clock holds_up;   // What may still be waiting for it.
  };

  bool is_unseen(const Clock& clock) const;
  void merge(Clock& into, const Clock& from) const;
  bool is_open(const Gate& gate) const;

  const WorkModel& model_;
  Clock seen_;
  std::unordered_map<uint64_t, Clock> queues_;
  std::unordered_map<uint64_t, Signal> signals_;
  std::unordered_set<uint64_t> pinned_;
};

}  // namespace hsarr::analysis
