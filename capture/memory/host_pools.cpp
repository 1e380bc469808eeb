// Comparing only the slices of a pool, for as long as nothing speaks against it; see slices.h.

#include "capture/memory/host_memory.h"

namespace hsarr::capture {

void HostMemory::scan_slices(Allocation& pool, const Slices::Use& use) {
  if (!pool.shadow || !pool.shadow->slices) return;
  Slices& slices = *pool.shadow->slices;
  slices.forget_finished(work_);
  const uint64_t reach = slices.reach(use, pool.range.size());
  RangeSet compared;
  for (const uint64_t pointer : use.pointers) {
    // It takes in the next slice too, and goes on while there are changes.
    Range slice = Range{pointer - std::min(pointer, reach), pointer + reach} & pool.range;
    scan(pool, slice);
    for (bool goes_on = true; goes_on;) {
      const Range more = Range::of(slice.end, reach) & pool.range;
      goes_on = !more.empty() && scan(pool, more);
      slice.end = std::max(slice.end, more.end);
    }
    compared.add(slice);
  }
  const bool is_due = slices.judge(use, std::move(compared));
  if (settle_slices(pool) && is_due) scan_skipped(pool);
}

bool HostMemory::scan_pool(Allocation& pool) {
  Shadow& shadow = *pool.shadow;
  const bool suffice = shadow.slices->suffice() && !allocations_.may_be_found(pool);
  if (shadow.slices->suffice() && pool.lent_since != 0 && !pool.escaped) compared_for_loans_ += pool.range.size();
  if (!suffice && !shadow.skipped_since) return scan(pool, pool.range);

  bool changed = false;
  for (const Range slice : shadow.slices->in_use().within()) changed |= scan(pool, slice);
  if (!suffice) return scan_skipped(pool) || changed;
  if (!shadow.skipped_since) shadow.skipped_since = shadow.kernels_finished;
  return changed;
}

// Any kernel since the last comparison of the whole may have made these changes.
bool HostMemory::scan_skipped(Allocation& pool) {
  Shadow& shadow = *pool.shadow;
  const std::optional<uint64_t> since = std::exchange(shadow.skipped_since, std::nullopt);
  const uint64_t finished = std::exchange(shadow.kernels_finished, since.value_or(shadow.kernels_finished));
  shadow.host_activity = 0;
  const bool changed = scan(pool, pool.range);
  shadow.kernels_finished = finished;
  return changed;
}

// False if the pool has turned out not to be used in slices. It is an ordinary buffer from then on.
bool HostMemory::settle_slices(Allocation& pool) {
  Shadow& shadow = *pool.shadow;
  if (!shadow.slices->has_stray_change()) return true;
  if (shadow.skipped_since) scan_skipped(pool);
  shadow.slices.reset();
  return false;
}

void HostMemory::close_slices(Allocation& pool) {
  if (!pool.shadow || !pool.shadow->slices) return;
  if (pool.shadow->skipped_since) scan_skipped(pool);
  settle_slices(pool);
  end_pass();
}

void HostMemory::close_pools() {
  for (const auto& [size, allocation] : exposed_) close_slices(*allocation);
}

}  // namespace hsarr::capture
