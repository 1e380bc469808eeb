#include "base/range.h"

namespace hsarr {

void RangeSet::add(Range range) {
  if (range.empty()) return;
  auto next = end_by_begin_.upper_bound(range.begin);
  if (next != end_by_begin_.begin() && std::prev(next)->second >= range.begin) --next;
  for (; next != end_by_begin_.end() && next->first <= range.end; next = end_by_begin_.erase(next)) {
    range = {std::min(range.begin, next->first), std::max(range.end, next->second)};
  }
  end_by_begin_.emplace_hint(next, range.begin, range.end);
}

void RangeSet::remove(Range range) {
  for (const Range part : within(range)) {
    const auto whole = std::prev(end_by_begin_.upper_bound(part.begin));
    if (part.end < whole->second) end_by_begin_.emplace(part.end, whole->second);
    if (whole->first < part.begin) {
      whole->second = part.begin;
    } else {
      end_by_begin_.erase(whole);
    }
  }
}

bool RangeSet::overlaps(Range range) const {
  const auto after = end_by_begin_.lower_bound(range.end);
  return !range.empty() && after != end_by_begin_.begin() && std::prev(after)->second > range.begin;
}

std::vector<Range> RangeSet::within(Range range) const {
  std::vector<Range> parts;
  auto next = end_by_begin_.upper_bound(range.begin);
  if (next != end_by_begin_.begin()) --next;
  for (; next != end_by_begin_.end() && next->first < range.end; ++next) {
    if (const Range part = range & Range{next->first, next->second}; !part.empty()) parts.push_back(part);
  }
  return parts;
}

}  // namespace hsarr
