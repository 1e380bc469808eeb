#include "capture/memory/allocations.h"

namespace hsarr::capture {
namespace {

constexpr size_t kStretch = 512;
constexpr size_t kSpill = sizeof(uint64_t) - 1;  // How far a word that begins in a stretch can reach past it.
constexpr uint64_t kMostBias = 64 * kKiB;        // Of a word that may be no pointer, or may be meant as it is.

// How far before a buffer its base may lie: by a row or a plane, if it has several dimensions.
uint64_t bias_for(Range buffer) { return std::max(kPageSize, buffer.size() / 4); }

void note_user(std::vector<Allocation::User>& users, uint64_t queue, uint64_t operation) {
  const auto found = std::ranges::find(users, queue, &Allocation::User::queue);
  Allocation::User& user = found == users.end() ? users.emplace_back(Allocation::User{queue}) : *found;
  user.operation = std::max(user.operation, operation);
}

// Whether a stretch holds the three upper bytes of any such address. Bytes compare many at a time in SSE2 vectors.
bool may_hold_address(Range bounds, const uint8_t* stretch) {
  const uint8_t lowest = bounds.begin >> 40;
  const uint8_t spread = std::min<uint64_t>(bounds.end >> 40, UINT8_MAX) - lowest;
  uint8_t found = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < kStretch; ++i) {
    found |= static_cast<uint8_t>(static_cast<uint8_t>(stretch[i + 5] - lowest) <= spread) &
             static_cast<uint8_t>((stretch[i + 6] | stretch[i + 7]) == 0);
  }
  return found != 0;
}

// The same with the upper half, which is slower and rarely mistaken, for the words at multiples of 4.
bool may_point_into(Range bounds, const uint8_t* stretch) {
  const uint32_t lowest = bounds.begin >> 32;
  const uint32_t spread = (bounds.end >> 32) - lowest;
  uint32_t found = 0;
#pragma GCC unroll 4
  for (size_t offset = 0; offset < kStretch; offset += sizeof found) {
    uint32_t half = 0;
    std::memcpy(&half, stretch + offset + sizeof half, sizeof half);
    found += half - lowest <= spread;
  }
  return found != 0;
}

}  // namespace

// HIP widens to whole pages what it locks for a copy.
void Allocation::note_lock(Range locked) {
  was_locked = kind != Kind::HOST;
  if (!was_locked || locked != locked.widened(kPageSize)) return;
  edges.add(Range::of(locked.begin, kPageSize));
  edges.add(Range::of(locked.end - kPageSize, kPageSize));
}

void Allocation::used_by(const WatchedOperation& operation) {
  if (operation.is_kernel) last_kernel = operation.number;
  note_user(users, operation.queue, operation.number);
}

bool Allocation::named_by_unfinished(const Work& work) const {
  return std::ranges::any_of(users, [&](User user) { return work.is_unfinished(user.queue, user.operation); });
}

void Allocation::inherit(const Allocation& earlier) {
  holds += earlier.holds;
  escaped |= earlier.escaped;
  is_public |= earlier.is_public;
  has_plain_use |= earlier.has_plain_use;
  was_locked |= earlier.was_locked;
  last_kernel = std::max(last_kernel, earlier.last_kernel);
  if (lent_since == 0 || (earlier.lent_since != 0 && earlier.lent_since < lent_since)) lent_since = earlier.lent_since;
  margins.remove(earlier.range);
  for (const Range part : earlier.margins.within(range)) margins.add(part);
  for (const Range part : earlier.edges.within(range)) edges.add(part);
  for (const auto& [queue, operation] : earlier.users) note_user(users, queue, operation);
}

Allocation& Allocations::add(Allocation allocation) {
  const Range range = allocation.range;
  const uint64_t lowest = range.begin - (allocation.in_vram ? 0 : std::min(range.begin / 2, bias_for(range)));
  bounds_ = {std::min(bounds_.begin, lowest), std::max(bounds_.end, range.end + kPageSize)};
  if (allocation.kind == Allocation::Kind::MANAGED) {
    std::map<uint64_t, uint64_t> entry{{range.end, range.begin}};
    const std::scoped_lock lock(managed_mutex_);
    managed_begin_by_end_.merge(entry);
  }
  allocation.is_dead_end = allocation.in_vram && allocation.is_new_to_gpu();
  // Managed memory and mappings come back in other shapes, with the pointers to them in place.
  if (allocation.kind == Allocation::Kind::MANAGED || allocation.escaped) are_dead_ends_known = false;
  Allocation& added = all_.emplace(range.begin, std::move(allocation)).first->second;
  if (!added.in_vram) host_by_end_[range.end] = &added;
  return added;
}

Allocations::Node Allocations::extract(uint64_t address) {
  Node node = all_.extract(address);
  recent_ = {};
  if (!node.mapped().in_vram) host_by_end_.erase(node.mapped().range.end);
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

// Memory that is taken for a kernel's is compared at each launch, and the runtime's large buffers for staging and
// kernargs lie next to the program's. So the less reason there is to think a word biased, the nearer it must be.
std::array<Allocation*, 3> Allocations::around(uint64_t word, Word kind) {
  Allocation* holder = at(word);
  const bool is_start = holder && holder->range.begin == word;
  if (kind == Word::exact || (is_start && holder->in_vram)) return {holder};

  Allocation* below = nullptr;
  auto next = host_by_end_.upper_bound(word);
  if (next != host_by_end_.begin() && word - std::prev(next)->first < (holder ? 1 : kPageSize / 4)) {
    below = std::prev(next)->second;
  }
  if (next != host_by_end_.end() && next->second == holder) ++next;
  if (is_start || next == host_by_end_.end()) return {holder, below};

  Allocation* above = next->second;
  uint64_t bias = above->has_plain_use ? kPageSize : bias_for(above->range);
  if (holder || kind != Word::pointer) bias = std::min(bias, kMostBias);
  if (holder) bias = std::min(bias, holder->range.size() / 4);
  return {holder, below, above->range.begin - word <= bias ? above : nullptr};
}

void Allocations::note_escaped(ByteView bytes) {
  for_each_word(bytes, 1, [&](uint64_t word, size_t) {
    for (Allocation* target : meant_by(word)) {
      if (!target) continue;
      note_way_to(*target);
      if (targets_) targets_->insert(target);
      if (std::exchange(target->escaped, true)) continue;
      target->in_vram ? pointers_into_vram.push_back(word) : to_expose.push_back(target->range.begin);
    }
  });
}

void Allocations::publish(uint64_t address) {
  for (Allocation* target : targets_found_by([&] { find_pointers(bytes_of(address)); })) target->is_public = true;
}

void Allocations::find_pointers(ByteView bytes) {
  append(seam_, bytes.first(std::min(bytes.size(), kSpill)));
  note_escaped(seam_);
  const ByteView last = bytes.last(std::min(bytes.size(), kSpill));
  seam_.assign(last.begin(), last.end());

  if (bytes.size() < kStretch + kSpill) return note_escaped(bytes);
  for (size_t next = 0; next + kSpill < bytes.size(); next += kStretch) {
    // The last one may overlap the one before.
    const ByteView stretch = bytes.subspan(std::min(next, bytes.size() - kStretch - kSpill), kStretch + kSpill);
    const auto at_offset = [&](size_t offset) { return may_point_into(bounds_, &stretch[offset]); };
    if (may_hold_address(bounds_, stretch.data()) && (at_offset(0) || at_offset(1) || at_offset(2) || at_offset(3)))
      note_escaped(stretch);
  }
}

}  // namespace hsarr::capture
