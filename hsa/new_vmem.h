#pragma once

// Which of the memory from the vmem calls nothing can have written yet. It is made under a handle, mapped, and only
// then opened to a GPU. A handle may be mapped again, with what it holds by then.

#include <map>
#include <unordered_set>

#include "base/range.h"

namespace hsarr {

class NewVmem {
 public:
  void create(uint64_t handle) { unmapped_.insert(handle); }

  void map(uint64_t handle, Range range) {
    closed_.erase(closed_.lower_bound(range.begin), closed_.lower_bound(range.end));
    if (unmapped_.erase(handle) != 0) closed_[range.begin] = range;
  }

  // The mappings that a GPU reaches for the first time.
  std::vector<Range> open(Range range) {
    std::vector<Range> opened;
    for (auto next = closed_.lower_bound(range.begin); next != closed_.end() && range.contains(next->second);) {
      opened.push_back(closed_.extract(next++).mapped());
    }
    return opened;
  }

 private:
  std::unordered_set<uint64_t> unmapped_;
  std::map<uint64_t, Range> closed_;
};

}  // namespace hsarr
