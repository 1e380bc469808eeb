#include "emulator/observers/allocations.h"

#include <ranges>

namespace hsarr::isa {

Allocations::Allocations(std::span<const Allocation> all) : all_(all) {
  u32 highest = 0;
  for (const Allocation& allocation : all) {
    lowest_upper_half_ = std::min<u32>(lowest_upper_half_, allocation.address >> 32);
    highest = std::max<u32>(highest, (allocation.address + allocation.size) >> 32);
  }
  if (!all.empty()) upper_halves_ = highest - lowest_upper_half_;
}

void Allocations::start_dispatch(u64 correlation) {
  for (; known_ < all_.size() && all_[known_].first <= correlation; ++known_) {
    const Allocation& added = all_[known_];
    auto first = latest_.lower_bound(added.address);
    if (first != latest_.begin() && std::prev(first)->second->holds({added.address, 1})) --first;
    latest_.erase(first, latest_.lower_bound(added.address + added.size));
    latest_[added.address] = &added;
  }
}

const Allocation* Allocations::at_submission(u64 address, u64 correlation) const {
  const auto after = latest_.upper_bound(address);
  const Allocation* latest = after == latest_.begin() ? nullptr : std::prev(after)->second;
  if (latest && latest->holds({address, 1}) && latest->first <= correlation) return latest;
  if (known_ == 0 || all_[known_ - 1].first <= correlation) return nullptr;
  // A later dispatch has started before this one.
  for (const Allocation& earlier : all_.first(known_) | std::views::reverse) {
    if (earlier.first <= correlation && earlier.holds({address, 1})) return &earlier;
  }
  return nullptr;
}

const Allocation* Allocations::while_running(u64 address, u64 correlation) const {
  const Allocation* known = at_submission(address, correlation);
  if (known && correlation < known->end) return known;
  for (auto later = std::ranges::upper_bound(all_, correlation, {}, &Allocation::first);
       later != all_.end() && later->first_overlapping <= correlation; ++later) {
    if (later->holds({address, 1})) return &*later;
  }
  return known;
}

bool Allocations::is_near_one(u64 address) const {
  const auto is_near = [&](const Allocation& allocation) {
    const u64 unit = allocation.kind == Allocation::Kind::vram ? 2 << 20 : 4096;
    return address >= (allocation.address & -unit) && address < align_up(allocation.address + allocation.size, unit);
  };
  const auto after = latest_.upper_bound(address);
  return (after != latest_.end() && is_near(*after->second)) ||
         (after != latest_.begin() && is_near(*std::prev(after)->second));
}

}  // namespace hsarr::isa
