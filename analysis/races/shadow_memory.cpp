#include "analysis/races/shadow_memory.h"

#include "analysis/races/ranges.h"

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
    missed_readers_ |= stretch.lost_readers;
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

bool ShadowMemory::would_conflict_with_write(Range range, const Precedes& precedes) const {
  for (auto next = first_ending_after(stretches_, range.begin); next != stretches_.end() && next->first < range.end;
       ++next) {
    const Stretch& stretch = next->second;
    if ((stretch.writer && !precedes(*stretch.writer)) || !std::ranges::all_of(stretch.readers, precedes)) return true;
  }
  return false;
}

void ShadowMemory::add_reader(Party party, Range range, const Precedes& precedes) {
  constexpr size_t kAlwaysPruned = 64;
  cut_at(stretches_, range.end);
  for (auto next = cut_at(stretches_, range.begin); !range.empty(); range.begin = (next++)->second.range.end) {
    if (next == stretches_.end() || next->first != range.begin) {
      const uint64_t gap_end = next == stretches_.end() ? range.end : std::min(range.end, next->first);
      next = stretches_.emplace_hint(next, range.begin, Stretch{{range.begin, gap_end}});
    }
    Stretch& stretch = next->second;
    std::vector<Party>& readers = stretch.readers;
    if (readers.size() >= stretch.next_pruning || readers.size() < kAlwaysPruned) {
      std::erase_if(readers, precedes);  // A writer that comes after this reader also comes after those.
      if (readers.size() > max_readers_) {
        readers.erase(readers.begin(), readers.end() - max_readers_);
        stretch.lost_readers = true;
      }
      stretch.next_pruning = 2 * readers.size();
    }
    readers.push_back(party);
  }
}

void ShadowMemory::list_parties(std::vector<Party>& parties) const {
  for (const auto& [begin, stretch] : stretches_) {
    if (stretch.writer) parties.push_back(*stretch.writer);
    parties.insert(parties.end(), stretch.readers.begin(), stretch.readers.end());
  }
}

void ShadowMemory::forget(Range range) {
  if (range.empty()) return;
  const auto end = cut_at(stretches_, range.end);
  stretches_.erase(cut_at(stretches_, range.begin), end);
}

}  // namespace hsarr::analysis
