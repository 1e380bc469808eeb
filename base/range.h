#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

#include "base/bytes.h"

namespace hsarr {

// The addresses [begin, end).
struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  // Stops at the top of the address space rather than wrap.
  static Range of(uint64_t address, uint64_t size) { return {address, address + std::min(size, ~address)}; }

  uint64_t size() const { return empty() ? 0 : end - begin; }
  bool empty() const { return end <= begin; }
  bool contains(uint64_t address) const { return begin <= address && address < end; }
  bool contains(Range other) const { return begin <= other.begin && other.end <= end; }
  bool overlaps(Range other) const { return !(*this & other).empty(); }
  Range operator&(Range other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
  Range widened(uint64_t alignment) const {
    return {align_down(begin, alignment), std::max(end, align_up(end, alignment))};
  }
  bool operator==(const Range&) const = default;
};
HSARR_FIELDS(Range, begin, end);

// Calls visit(piece) for the pieces that cutting at `phase` plus each multiple of `step` leaves.
template <typename Visit>
void for_each_piece(Range range, uint64_t step, uint64_t phase, Visit visit) {
  while (!range.empty()) {
    const Range piece = Range::of(range.begin, step - (range.begin - phase) % step) & range;
    visit(piece);
    range.begin = piece.end;
  }
}

// A set of addresses, kept as ranges that neither overlap nor touch.
class RangeSet {
 public:
  void add(Range range);
  void remove(Range range);
  bool overlaps(Range range) const;
  bool empty() const { return end_by_begin_.empty(); }

  // Its part within `range`, in order.
  std::vector<Range> within(Range range = {0, UINT64_MAX}) const;

  void serialize(auto& archive) { archive(end_by_begin_); }

 private:
  std::map<uint64_t, uint64_t> end_by_begin_;
};

// In a map by first address whose values have a `range` and do not overlap: the value that holds `address`, or null.
template <typename Map>
auto* find_containing(Map& map, uint64_t address) {
  auto after = map.upper_bound(address);
  return after != map.begin() && (--after)->second.range.contains(address) ? &after->second : nullptr;
}

// In such a map, the first entry that ends after `address`.
template <typename Map>
auto first_ending_after(Map& map, uint64_t address) {
  const auto after = map.upper_bound(address);
  return after != map.begin() && std::prev(after)->second.range.end > address ? std::prev(after) : after;
}

}  // namespace hsarr
