// The checks of what copies and kernels have left in host memory.

#include "capture/hooks/safe_access.h"
#include "capture/memory/host_memory.h"

namespace hsarr::capture {
namespace {

constexpr uint64_t kLargestCheckedWhole = 1 * kMiB;

}  // namespace

void HostMemory::check_early() {
  if (std::exchange(kernels_checked_early_, work_.kernels_finished()) == work_.kernels_finished()) return;
  for (Allocation* allocation : up_to_date())
    check_shadow(*allocation, std::exchange(allocation->shadow->unchecked_early, {}), MemoryLog::Occasion::early);
}

void HostMemory::after_finish(const Finished& finished) {
  // A later copy may have overwritten an earlier one's destination.
  std::vector<const WatchedOperation*> copies;
  copies.reserve(finished.copies.size());
  for (const WatchedOperation& operation : finished.copies) {
    if (!operation.discards) copies.push_back(&operation);
  }
  std::ranges::sort(copies, std::greater(), &WatchedOperation::number);
  RangeSet covered = copies.empty() ? RangeSet() : arriving_copies();
  std::vector<std::pair<Transfer, uint64_t>> deliveries;
  for (const WatchedOperation* copy : copies) {
    for (const Transfer& destination : copy->destinations) {
      const Range host = to_host(destination.range);
      RangeSet visible;
      visible.add(host);
      for (const Range part : covered.within(host)) visible.remove(part);
      covered.add(host);
      for (const Range part : visible.within()) {
        const uint64_t skipped = part.begin - host.begin;
        const uint64_t origin = destination.other_end != 0 ? destination.other_end + skipped : 0;
        deliveries.push_back({{Range::of(destination.range.begin + skipped, part.size()), origin}, copy->number});
      }
    }
  }
  std::ranges::stable_sort(deliveries, {}, &std::pair<Transfer, uint64_t>::second);
  for (const auto& [destination, operation] : deliveries) check_delivery(destination, operation);
  for (const WatchedOperation& operation : finished.copies) {
    if (operation.discards) save_dropped_pages(operation);
  }

  if (finished.kernels != 0) scan_after(finished);
  if (work_.has_kernels()) return;
  for (Allocation* allocation : up_to_date()) check_changed(*allocation);
}

// The runtime may drop discarded pages or leave them. A replay leaves them, so the zeros of dropped ones are input.
void HostMemory::save_dropped_pages(const WatchedOperation& discard) {
  for (const Transfer& discarded : discard.destinations) {
    Allocation* allocation = allocations_.at(discarded.range.begin);
    if (!allocation || !allocation->shadow || allocation->named_by_unfinished(work_)) continue;
    for_each_piece(discarded.range & allocation->range, kBlockSize, 0, [&](Range block) {
      if (!try_read(allocation->to_host(block.begin), block.size(), block_) || !all_zero(block_)) return;
      log_write(log_, allocations_, block.begin, block_, Writer::HOST);
      absorb(*allocation, block.begin, block_);
      allocation->shadow->unchecked.remove(block);
    });
  }
}

void HostMemory::check_delivery(Transfer destination, uint64_t operation) {
  const Range range = destination.range;
  Allocation* allocation = allocations_.at(range.begin);
  const Range host = to_host(range);
  results_.erase(first_ending_after(results_, range.begin), results_.lower_bound(range.end));

  for_each_piece(host, kBlockSize, host.begin - destination.other_end, [&](Range block) {
    if (!try_read(block.begin, block.size(), block_)) return;
    const uint64_t offset = block.begin - host.begin;
    bool kernels_may_change_it = false;
    for (const auto& [size, exposed] : exposed_) {
      const Range shared = block & exposed->to_host(exposed->range);
      if (shared.empty()) continue;
      const Range part = exposed->from_host(shared);
      absorb(*exposed, part.begin, ByteView(block_).subspan(shared.begin - block.begin, shared.size()));
      exposed->shadow->device_wrote = true;
      if (!work_.has_kernels()) continue;
      exposed->shadow->unchecked.add(part);
      kernels_may_change_it = true;
    }
    if (kernels_may_change_it) return;
    const uint64_t address = range.begin + offset;
    const Hash hash =
        log_.check(address, block_, operation, destination.other_end ? destination.other_end + offset : 0);
    if (allocation && !allocation->shadow) results_[address] = {Range::of(address, block.size()), hash};
  });
}

void HostMemory::check_changed(Allocation& allocation) {
  Shadow& shadow = *allocation.shadow;
  // A kernel may have written what was there already, such as a count of no errors.
  if (std::exchange(shadow.was_given, false) && allocation.range.size() <= kLargestCheckedWhole &&
      !allocation.is_mailbox) {
    RangeSet unchanged;
    unchanged.add(allocation.range);
    for (const Range pages : shadow.unchecked.within()) unchanged.remove(pages);
    check_shadow(allocation, std::move(unchanged), MemoryLog::Occasion::unchanged);
  }
  shadow.unchecked_early = {};
  check_shadow(allocation, std::exchange(shadow.unchecked, {}), MemoryLog::Occasion::result);
}

void HostMemory::check_shadow(const Allocation& allocation, RangeSet ranges, MemoryLog::Occasion occasion) {
  if (ranges.empty()) return;
  for (const Range part : arriving_copies().within(allocation.to_host(allocation.range))) {
    ranges.remove(allocation.from_host(part));
  }
  for (const Range range : ranges.within()) {
    for_each_piece(range, kBlockSize, allocation.range.begin, [&](Range block) {
      const uint64_t operation = occasion == MemoryLog::Occasion::unchanged ? 0 : allocation.last_kernel;
      log_.check(block.begin, allocation.shadow->bytes.at(block), operation, 0, occasion);
    });
  }
}

}  // namespace hsarr::capture
