#include "capture/allocations.h"

namespace hsarr::capture {

void Allocation::used_by(const Operation& operation) {
  if (operation.is_kernel) last_kernel = operation.number;
  const auto user = std::ranges::find(users, operation.queue, &std::pair<uint64_t, uint64_t>::first);
  (user == users.end() ? users.emplace_back() : *user) = {operation.queue, operation.number};
}

bool Allocation::named_by_unfinished(const Work& work) const {
  return std::ranges::any_of(users, [&](const auto& user) { return work.is_unfinished(user.first, user.second); });
}

Allocation& Allocations::add(Allocation allocation) {
  const Range range = allocation.range;
  bounds_ = {std::min(bounds_.begin, range.begin), std::max(bounds_.end, range.end)};
  return all_.emplace(range.begin, std::move(allocation)).first->second;
}

Allocation* Allocations::first_overlapping(Range range) {
  const auto found = first_ending_after(all_, range.begin);
  return found != all_.end() && found->second.range.overlaps(range) ? &found->second : nullptr;
}

void Allocations::find_pointers(uint64_t address, ByteView bytes) {
  const uint64_t low = bounds_.begin;
  const uint64_t span = bounds_.size();
  const auto aligned = bytes.subspan(std::min<size_t>(bytes.size(), -address % sizeof(uint64_t)));
  for_each_word(aligned, sizeof(uint64_t), [&](uint64_t word, size_t) {
    if (word - low >= span) [[likely]]
      return;
    Allocation* target = at(word);
    if (!target || std::exchange(target->escaped, true)) return;
    if (!target->in_vram) to_expose.push_back(target->range.begin);
  });
}

}  // namespace hsarr::capture
