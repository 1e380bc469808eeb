#include "analysis/races/shadow_memory.h"

namespace hsarr::analysis {

std::vector<ShadowMemory::Conflict> ShadowMemory::access(Party party, Range range, bool writes,
                                                         const Precedes& precedes) {
  std::vector<Conflict> conflicts;
  if (range.empty()) return conflicts;
  const Precedes is_settled = [&](Party earlier) { return earlier == party || precedes(earlier); };
  for (auto next = first_ending_after(stretches_, range.begin); next != stretches_.end() && next->first < range.end;
       ++next) {
    const Stretch& stretch = next->second;
    if (stretch.writer && !is_settled(*stretch.writer))
      conflicts.push_back({*stretch.writer, true, stretch.range & range});
    if (!writes) continue;
    for (const Party reader : stretch.readers) {
      if (!is_settled(reader)) conflicts.push_back({reader, false, stretch.range & range});
    }
  }
  if (writes) {
    forget(range);
    stretches_[range.begin] = {range, party};
  } else {
    add_reader(party, range, is_settled);
  }
  return conflicts;
}

void ShadowMemory::add_reader(Party party, Range range, const Precedes& precedes) {
  cut_at(range.end);
  for (auto next = cut_at(range.begin); !range.empty(); range.begin = (next++)->second.range.end) {
    if (next == stretches_.end() || next->first != range.begin) {
      const uint64_t gap_end = next == stretches_.end() ? range.end : std::min(range.end, next->first);
      next = stretches_.emplace_hint(next, range.begin, Stretch{{range.begin, gap_end}});
    }
    std::vector<Party>& readers = next->second.readers;
    std::erase_if(readers, precedes);  // A writer that comes after this reader also comes after those.
    if (readers.size() == kMaxReaders) readers.erase(readers.begin());
    readers.push_back(party);
  }
}

void ShadowMemory::forget(Range range) {
  if (range.empty()) return;
  const auto end = cut_at(range.end);
  stretches_.erase(cut_at(range.begin), end);
}

// Gives the first stretch at or after the address, which none then straddles.
ShadowMemory::Stretches::iterator ShadowMemory::cut_at(uint64_t address) {
  const auto found = first_ending_after(stretches_, address);
  if (found == stretches_.end() || found->first >= address) return found;
  Stretch upper = found->second;
  found->second.range.end = upper.range.begin = address;
  return stretches_.emplace(address, std::move(upper)).first;
}

}  // namespace hsarr::analysis
