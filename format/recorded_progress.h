#pragma once

#include <map>
#include <utility>
#include <vector>

#include "format/finished.h"

namespace hsarr {

// Which operations had finished at this point of the recording.
class RecordedProgress {
 public:
  void submit(uint64_t operation, uint64_t queue) { unfinished_.emplace_hint(unfinished_.end(), operation, queue); }

  void finish(schema::Finished::Reader finished) {
    if (!std::exchange(is_continued_, is_continued(finished))) just_finished_.clear();
    for (const uint64_t operation : finished.getOnly()) {
      if (unfinished_.erase(operation) != 0) just_finished_.push_back(operation);
    }
    for (const uint64_t last : finished.getThrough()) {
      const auto found = unfinished_.find(last);
      if (found != unfinished_.end()) finish_queue(found->second, last);
    }
    if (!is_continued_) std::ranges::sort(just_finished_);
  }

  void finish_queue(uint64_t queue, uint64_t last = UINT64_MAX) {
    for (auto next = unfinished_.begin(); next != unfinished_.end() && next->first <= last;) {
      if (next->second == queue) just_finished_.push_back(next->first);
      next = next->second == queue ? unfinished_.erase(next) : std::next(next);
    }
  }

  bool is_unfinished(uint64_t operation) const { return unfinished_.contains(operation); }
  bool just_finished(uint64_t operation) const { return std::ranges::binary_search(just_finished_, operation); }
  const std::vector<uint64_t>& just_finished() const { return just_finished_; }

 private:
  std::map<uint64_t, uint64_t> unfinished_;  // With its queue.
  std::vector<uint64_t> just_finished_;
  bool is_continued_ = false;
};

}  // namespace hsarr
