#pragma once

#include <vector>

#include "base/range.h"

namespace hsarr {

// A set of operations. Each has a place, and those that follow one another have neighbouring places, so the set of
// all that precedes an operation is a few ranges: a vector clock that also suits packets with no order on one queue.
class PlaceSet {
 public:
  // Beyond this many ranges the narrowest gaps close, which claims some order that is not there.
  static constexpr size_t kMaxRanges = 256;

  std::span<const Range> ranges() const { return ranges_; }
  static bool contains(std::span<const Range> ranges, uint64_t place);
  bool contains(uint64_t place) const { return contains(ranges_, place); }
  bool is_exact() const { return is_exact_; }  // No gap has closed, here or in a set that went into this one.
  void add(uint64_t place);
  void add(const PlaceSet& other);
  PlaceSet operator&(const PlaceSet& other) const;

 private:
  void add(std::span<const Range> more);
  void close_narrowest_gaps();

  std::vector<Range> ranges_;  // In order, and apart.
  bool is_exact_ = true;
};

}  // namespace hsarr
