#pragma once

// The operations that the trace has submitted and the replay has not finished. Each queue is a lane, in which they are
// first parked and then running. Copies share lane 0, and do not wait for one another.

#include <deque>
#include <functional>
#include <set>

#include "replay/schedule/operation.h"

namespace hsarr::replay {

struct Lane {
  std::deque<ScheduledOperation> parked, running;
};

class Lanes {
 public:
  const std::map<uint64_t, Lane>& by_queue() const { return lanes_; }
  size_t parked() const { return parked_; }
  size_t running() const { return running_; }
  size_t running_in(uint64_t queue) { return lanes_[queue].running.size(); }
  bool empty() const { return parked_ + running_ == 0; }

  void park(ScheduledOperation operation);
  ScheduledOperation unpark(uint64_t queue, size_t index);
  ScheduledOperation& add_running(ScheduledOperation operation);
  // Takes out each running operation that has finished, and passes it on. False if there was none.
  bool reap(const std::function<void(ScheduledOperation&)>& retire);
  Lane remove(uint64_t queue);

  template <typename Visit>
  void for_each(Visit visit) {
    for (auto& [queue, lane] : lanes_) {
      for (auto* operations : {&lane.running, &lane.parked}) std::ranges::for_each(*operations, visit);
    }
  }

  // The running operations that wait for no other in their queue.
  template <typename Visit>
  void for_each_front(Visit visit) {
    for (auto& [queue, lane] : lanes_) {
      for (ScheduledOperation& operation : lane.running) {
        visit(operation);
        if (queue != 0) break;
      }
    }
  }

  template <typename Predicate>
  const ScheduledOperation* find(Predicate predicate) const {
    for (const auto& [queue, lane] : lanes_) {
      for (const auto* operations : {&lane.running, &lane.parked}) {
        if (const auto found = std::ranges::find_if(*operations, predicate); found != operations->end()) return &*found;
      }
    }
    return nullptr;
  }

  ScheduledOperation* oldest_running();
  bool has_parked_user(Range range) const;  // An operation that names it, and cannot start yet.
  Range pending() const;                    // From the lowest number of all, to the highest.
  uint64_t unreaped_dispatches() const;     // Those that have finished.

 private:
  std::map<uint64_t, Lane> lanes_;
  size_t parked_ = 0;
  size_t running_ = 0;
  uint64_t turns_ = 0;
};

}  // namespace hsarr::replay
