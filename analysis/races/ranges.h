#pragma once

#include "base/range.h"

namespace hsarr::analysis {

// The parts of the range at whose offsets the condition holds.
std::vector<Range> ranges_where(Range all, auto condition) {
  std::vector<Range> ranges;
  for (uint64_t address = all.begin; address < all.end; ++address) {
    if (!condition(address - all.begin)) continue;
    if (ranges.empty() || ranges.back().end != address) ranges.push_back({address, address});
    ++ranges.back().end;
  }
  return ranges;
}

// In a map as for find_containing: gives the first entry at or after the address, which none then straddles.
template <typename Map>
auto cut_at(Map& map, uint64_t address) {
  const auto found = first_ending_after(map, address);
  if (found == map.end() || found->first >= address) return found;
  auto upper = found->second;
  found->second.range.end = upper.range.begin = address;
  return map.emplace(address, std::move(upper)).first;
}

}  // namespace hsarr::analysis
