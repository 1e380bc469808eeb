#include "analysis/reduce/slice.h"

#include <array>

namespace hsarr::analysis {

std::vector<Subset> slice_backwards(const std::vector<Step>& steps, const std::vector<bool>& kept,
                                    std::optional<size_t> culprit) {
  constexpr size_t kRelatedTiers = 3;
  std::array<RangeSet, kRelatedTiers> wanted;  // The bytes whose writer belongs in each tier.
  std::vector<Subset> tiers(kRelatedTiers + 1);

  for (size_t position = steps.size(); position-- > 0;) {
    const auto& [reads, writes, exact] = steps[position].footprint;
    if (position == culprit) {
      for (const Range range : reads) wanted[0].add(range);
    }
    if (position == culprit || !kept[position]) continue;

    const auto is_written = [&writes = writes](const RangeSet& bytes) {
      return std::ranges::any_of(writes, [&](Range range) { return bytes.overlaps(range); });
    };
    const size_t tier = std::ranges::find_if(wanted, is_written) - wanted.begin();
    tiers[tier].push_back(position);
    if (tier == kRelatedTiers) continue;

    for (const Range range : writes) {
      for (RangeSet& bytes : wanted) bytes.remove(exact ? range : Range{});
    }
    const size_t next = std::min(tier + (steps[position].kind == Step::Kind::dispatch), kRelatedTiers - 1);
    for (const Range range : reads) wanted[next].add(range);
  }
  return tiers;
}

}  // namespace hsarr::analysis
