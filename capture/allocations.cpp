#include "capture/allocations.h"

namespace hsarr::capture {
namespace {

constexpr size_t kStretch = 512;

void note_user(std::vector<Allocation::User>& users, uint64_t queue, uint64_t operation) {
  const auto found = std::ranges::find(users, queue, &Allocation::User::queue);
  Allocation::User& user = found == users.end() ? users.emplace_back(Allocation::User{queue}) : *found;
  user.operation = std::max(user.operation, operation);
}

// Whether a stretch holds the upper half of any such address. Unlike whole words, halves compare in SSE2 vectors.
bool may_point_into(Range bounds, const uint8_t* stretch) {
  const uint32_t lowest = bounds.begin >> 32;
  const uint32_t spread = (bounds.end >> 32) - lowest;
  uint32_t found = 0;
#pragma GCC unroll 4
  for (size_t offset = 0; offset < kStretch; offset += sizeof found) {
    uint32_t half = 0;
    std::memcpy(&half, stretch + offset, sizeof half);
    found += half - lowest <= spread;
  }
  return found != 0;
}

}  // namespace

void Allocation::used_by(const Operation& operation) {
  if (operation.is_kernel) last_kernel = operation.number;
  note_user(users, operation.queue, operation.number);
}

bool Allocation::named_by_unfinished(const Work& work) const {
  return std::ranges::any_of(users, [&](User user) { return work.is_unfinished(user.queue, user.operation); });
}

void Allocation::inherit(const Allocation& earlier) {
  holds += earlier.holds;
  escaped |= earlier.escaped;
  last_kernel = std::max(last_kernel, earlier.last_kernel);
  for (const auto& [queue, operation] : earlier.users) note_user(users, queue, operation);
}

Allocation& Allocations::add(Allocation allocation) {
  const Range range = allocation.range;
  bounds_ = {std::min(bounds_.begin, range.begin), std::max(bounds_.end, range.end)};
  if (allocation.kind == Allocation::Kind::MANAGED) {
    std::map<uint64_t, uint64_t> entry{{range.end, range.begin}};
    const std::scoped_lock lock(managed_mutex_);
    managed_begin_by_end_.merge(entry);
  }
  return all_.emplace(range.begin, std::move(allocation)).first->second;
}

Allocations::Node Allocations::extract(uint64_t address) {
  Node node = all_.extract(address);
  recent_ = {};
  std::map<uint64_t, uint64_t>::node_type entry;  // Freed after the lock is let go.
  const std::scoped_lock lock(managed_mutex_);
  entry = managed_begin_by_end_.extract(node.mapped().range.end);
  return node;
}

bool Allocations::has_managed_in(Range range) {
  const std::scoped_lock lock(managed_mutex_);
  const auto next = managed_begin_by_end_.upper_bound(range.begin);
  return next != managed_begin_by_end_.end() && next->second < range.end;
}

Allocation* Allocations::first_overlapping(Range range) {
  const auto found = first_ending_after(all_, range.begin);
  return found != all_.end() && found->second.range.overlaps(range) ? &found->second : nullptr;
}

void Allocations::find_pointers(uint64_t address, ByteView bytes) {
  const auto note_pointer = [&](uint64_t word, size_t) {
    Allocation* target = at(word);
    if (!target || std::exchange(target->escaped, true)) return;
    if (!target->in_vram) to_expose.push_back(target->range.begin);
  };
  bytes = bytes.subspan(std::min<size_t>(bytes.size(), -address % sizeof(uint64_t)));
  for (; bytes.size() >= kStretch; bytes = bytes.subspan(kStretch)) {
    if (may_point_into(bounds_, bytes.data())) for_each_word(bytes.first(kStretch), sizeof(uint64_t), note_pointer);
  }
  for_each_word(bytes, sizeof(uint64_t), note_pointer);
}

}  // namespace hsarr::capture
