#include "capture/memory/dead_ends.h"

#include "base/debug_log.h"

namespace hsarr::capture {
namespace {

// What a kernel has never been given is not worth reading, and what others write would not stay as it was read.
bool is_searched(const Allocation& allocation) {
  if (allocation.in_vram) return !allocation.is_shared && !allocation.is_new_to_gpu();
  return allocation.shadow && !allocation.is_dear_to_watch();
}

}  // namespace

uint64_t DeadEndSearch::cost() {
  uint64_t sum = 0;
  for (const auto& [address, allocation] : allocations_.all()) {
    if (!is_searched(allocation)) continue;
    for (const Range part : allocation.changeable_parts())
      sum += allocation.in_vram ? kCostOfVramRead + part.size() * kCostOfVramByte : part.size();
  }
  return sum;
}

void DeadEndSearch::run_if_it_pays() {
  const uint64_t compared = host_.compared_for_escapes();
  if (compared - compared_at_estimate_ < kCostOfEstimate) return;
  compared_at_estimate_ = compared;
  if (!work_.copies_under_way().empty() || work_.has_closed_copy() || compared - compared_at_search_ < cost()) return;
  compared_at_search_ = compared;
  run();
}

// False if some of it could not be read.
bool DeadEndSearch::search(const Allocation& holder) {
  if (!holder.in_vram) {
    allocations_.find_pointers(holder.shadow->bytes.at(holder.range));
    return true;
  }
  return std::ranges::all_of(holder.changeable_parts(), [&](Range part) {
    return vram_.read(part, [&](uint64_t, ByteView block) { allocations_.find_pointers(block); });
  });
}

void DeadEndSearch::run() {
  allocations_.are_dead_ends_known = false;
  std::multimap<Allocation*, Allocation*> holders;  // By the allocation that they point into.
  std::vector<Allocation*> open;                    // No dead ends, and so neither are their holders.
  for (auto& [address, allocation] : allocations_.all()) {
    const std::set<Allocation*> targets = allocations_.targets_found_by([&, &allocation = allocation] {
      allocation.is_dead_end = allocation.ignored || (is_searched(allocation) && search(allocation));
    });
    for (Allocation* target : targets) holders.emplace(target, &allocation);
    if (!allocation.is_dead_end) open.push_back(&allocation);
  }
  for (size_t next = 0; next < open.size(); ++next) {
    const Allocation& allocation = *open[next];
    // A kernel at work may be copying a pointer that the search has passed.
    if (allocation.is_public || allocation.named_by_unfinished(work_)) return;
    for (auto [holder, end] = holders.equal_range(open[next]); holder != end; ++holder) {
      if (std::exchange(holder->second->is_dead_end, false)) open.push_back(holder->second);
    }
  }
  debug_log("capture: all but {} allocations are dead ends", open.size());
  allocations_.are_dead_ends_known = true;
  for (Allocation* allocation : open) {
    if (allocation->shadow) allocation->shadow->was_out_of_reach = true;
  }
}

}  // namespace hsarr::capture
