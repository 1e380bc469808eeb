#include "model/order/place_set.h"

namespace hsarr {
namespace {

// Joins the sorted ranges that have at most `gap` places between them.
void coalesce(std::vector<Range>& ranges, uint64_t gap) {
  size_t kept = 0;
  for (const Range range : ranges) {
    if (kept != 0 && range.begin <= ranges[kept - 1].end + gap) {
      ranges[kept - 1].end = std::max(ranges[kept - 1].end, range.end);
    } else {
      ranges[kept++] = range;
    }
  }
  ranges.resize(kept);
}

}  // namespace

bool PlaceSet::contains(std::span<const Range> ranges, uint64_t place) {
  const auto found = std::ranges::upper_bound(ranges, place, {}, &Range::end);
  return found != ranges.end() && found->contains(place);
}

void PlaceSet::add(uint64_t place) { add(std::array{Range::of(place, 1)}); }

void PlaceSet::add(const PlaceSet& other) {
  is_exact_ &= other.is_exact_;
  add(other.ranges_);
}

void PlaceSet::add(std::span<const Range> more) {
  if (more.empty()) return;
  std::vector<Range> merged(ranges_.size() + more.size());
  std::ranges::merge(ranges_, more, merged.begin(), {}, &Range::begin, &Range::begin);
  coalesce(merged, 0);
  ranges_.assign(merged.begin(), merged.end());
  if (ranges_.size() > kMaxRanges) close_narrowest_gaps();
}

PlaceSet PlaceSet::operator&(const PlaceSet& other) const {
  PlaceSet both;
  both.is_exact_ = is_exact_ && other.is_exact_;
  for (auto one = ranges_.begin(), two = other.ranges_.begin(); one != ranges_.end() && two != other.ranges_.end();) {
    if (one->overlaps(*two)) both.ranges_.push_back(*one & *two);
    ++(one->end < two->end ? one : two);
  }
  return both;
}

void PlaceSet::close_narrowest_gaps() {
  is_exact_ = false;
  for (uint64_t gap = 1; ranges_.size() > kMaxRanges; gap *= 2) coalesce(ranges_, gap);
}

}  // namespace hsarr
