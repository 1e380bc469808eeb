#include "analysis/races/stated_memory.h"

#include "analysis/races/ranges.h"

namespace hsarr::analysis {

void StatedMemory::state(uint64_t address, StoredBytes stored, const std::vector<Range>& parts) {
  const auto bytes = std::make_shared<const StoredBytes>(std::move(stored));
  for (Range part : parts) {
    part = part & Range::of(address, bytes->size);
    forget(part);
    if (!part.empty()) pieces_[part.begin] = {part, address, bytes};
  }
}

void StatedMemory::forget(Range range) {
  if (range.empty()) return;
  const auto end = cut_at(pieces_, range.end);
  pieces_.erase(cut_at(pieces_, range.begin), end);
}

std::vector<Range> StatedMemory::news_in(uint64_t address, schema::Blob::Reader blob) {
  const Range all = Range::of(address, blob.getSize());
  const Bytes now = trace_.read(blob);
  std::vector<bool> is_old(all.size());
  std::transform(now.begin(), now.end(), is_old.begin(), [](uint8_t byte) { return byte == 0; });
  std::unordered_map<const StoredBytes*, std::optional<Bytes>> earlier;
  for (auto next = first_ending_after(pieces_, all.begin); next != pieces_.end() && next->first < all.end; ++next) {
    const Piece& piece = next->second;
    const auto [before, is_first] = earlier.try_emplace(piece.bytes.get());
    if (is_first) before->second = piece.bytes->read(trace_);
    const Range both = piece.range & all;
    for (uint64_t at = both.begin; at < both.end; ++at) {
      is_old[at - all.begin] = before->second && now[at - all.begin] == (*before->second)[at - piece.address];
    }
  }
  return ranges_where(all, [&](uint64_t offset) { return !is_old[offset]; });
}

}  // namespace hsarr::analysis
