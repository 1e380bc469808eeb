#pragma once

// Which operations had finished at one point of the recording. Only this reads the lists of a `finished` event.

#include <deque>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "format/event.h"

namespace hsarr {

class Progress {
 public:
  // Feed it every event, in order. True if this one ends a report of finished work, which just_finished() then lists.
  bool apply(Event event);

  // False too for what can never finish: a copy that was cancelled, or a packet whose queue has gone.
  bool is_unfinished(uint64_t operation) const { return unfinished_.contains(operation); }

  bool has_unfinished() const { return !unfinished_.empty(); }

  // Those of the latest report, in order.
  const std::vector<uint64_t>& just_finished() const { return just_finished_; }
  bool just_finished(uint64_t operation) const { return std::ranges::binary_search(just_finished_, operation); }

 private:
  void submit(uint64_t operation, uint64_t queue);
  void take_report(schema::Finished::Reader finished);
  void finish_through(uint64_t last);
  bool remove(uint64_t operation);

  std::unordered_map<uint64_t, uint64_t> unfinished_;  // The queue of each, which is 0 for a copy.
  // Each queue's operations, from its oldest unfinished one on.
  std::unordered_map<uint64_t, std::deque<uint64_t>> queues_;
  std::unordered_set<uint64_t> soft_queues_;  // The program completes their packets itself, so they are no operations.
  std::vector<uint64_t> just_finished_;
  bool is_continued_ = false;
};

}  // namespace hsarr
