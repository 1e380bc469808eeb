#include "capture/host_memory.h"

#include <pthread.h>

#include "capture/preload.h"
#include "capture/safe_access.h"

namespace hsarr::capture {
namespace {

// Comparing runs at about 15 GB/s, so this lets scans that are only a precaution take about 4% of the time.
constexpr double kBudgetPerSecond = 600e6;
constexpr double kMaxBudget = 1024 * kMiB;
constexpr uint64_t kTimerBytes = 1 * kMiB;
constexpr uint64_t kFreeBytes = 128 * kKiB;  // So much of the smallest buffers is always compared.
constexpr uint64_t kFlagSize = 64;

uint8_t* shadow_of(const Allocation& allocation, uint64_t address) {
  return allocation.shadow->bytes.data() + (address - allocation.range.begin);
}

}  // namespace

Range HostMemory::to_host(Range range) {
  const Allocation* allocation = allocations_.at(range.begin);
  return allocation ? allocation->to_host(range) : range;
}

RangeSet HostMemory::arriving_copies() {
  RangeSet arriving;
  for (const Operation* copy : work_.copies_under_way()) {
    for (const Transfer& destination : copy->destinations) arriving.add(to_host(destination.range));
  }
  return arriving;
}

void HostMemory::expose(Allocation& allocation) {
  if (allocation.shadow || allocation.ignored || allocation.in_vram) return;
  // The shadow is filled first: a store that falls between the two reads then shows up again, and is not lost.
  auto shadow = std::make_unique<Shadow>(Shadow{MappedMemory(allocation.range.size()), work_.kernels_finished()});
  for_each_piece(allocation.range, kBlockSize, allocation.range.begin, [&](Range block) {
    if (!try_read(allocation.to_host(block.begin), block.size(), block_) || all_zero(block_)) return;
    copy_bytes(block_, shadow->bytes.data() + (block.begin - allocation.range.begin));
  });
  save_input({allocation.range, 0});

  const auto first = first_ending_after(results_, allocation.range.begin);
  const auto last = results_.lower_bound(allocation.range.end);
  shadow->device_wrote = first != last;
  results_.erase(first, last);
  allocation.shadow = std::move(shadow);
  exposed_.emplace(allocation.range.size(), &allocation);
}

void HostMemory::expose_escaped() {
  while (!allocations_.to_expose.empty()) {
    Allocation* allocation = allocations_.at(allocations_.to_expose.back());
    allocations_.to_expose.pop_back();
    if (allocation) expose(*allocation);
  }
}

void HostMemory::check_unchecked(Allocation& allocation) {
  if (allocation.shadow && !allocation.named_by_unfinished(work_)) check_changed(allocation);
}

void HostMemory::forget(Allocation& allocation) {
  check_unchecked(allocation);
  drop(allocation);
}

void HostMemory::hand_over(Allocation& earlier, std::span<Allocation* const> heirs) {
  for (Allocation* heir : earlier.shadow ? heirs : std::span<Allocation* const>()) {
    expose(*heir);  // Compares the bytes that `earlier` still covers, rather than save a kernel's results as input.
    const Range shared = heir->range & earlier.range;
    absorb(*heir, shared.begin, {shadow_of(earlier, shared.begin), shared.size()});
    Shadow& shadow = *heir->shadow;
    shadow.kernels_finished = std::min(shadow.kernels_finished, earlier.shadow->kernels_finished);
    shadow.device_wrote |= earlier.shadow->device_wrote;
    for (const Range part : earlier.shadow->unchecked.within(shared)) shadow.unchecked.add(part);
  }
  drop(earlier);
}

void HostMemory::drop(Allocation& allocation) {
  exposed_.erase({allocation.range.size(), &allocation});
  allocation.shadow.reset();
  results_.erase(first_ending_after(results_, allocation.range.begin), results_.lower_bound(allocation.range.end));
}

void HostMemory::save_input(Transfer source) {
  Allocation* allocation = allocations_.at(source.range.begin);
  if (allocation && (allocation->in_vram || allocation->ignored)) return;
  const Range range = allocation ? source.range & allocation->range : source.range;
  const Range host = to_host(range);
  const uint64_t shift = range.begin - host.begin;

  // What the device put there, or will, is for replay to compute.
  RangeSet wanted;
  wanted.add(host);
  for (const Range part : arriving_copies().within(host)) wanted.remove(part);
  for (const auto& [size, exposed] : exposed_) {
    const Range shared = host & exposed->to_host(exposed->range);
    if (shared.empty()) continue;
    scan(*exposed, exposed->from_host(shared));
    wanted.remove(shared);
  }
  end_pass();
  for (auto next = first_ending_after(results_, range.begin); next != results_.end() && next->first < range.end;) {
    const Range result = to_host(next->second.range);
    const bool intact = try_read(result.begin, result.size(), block_) && hash_of(block_) == next->second.hash;
    if (intact) wanted.remove(result);
    next = intact ? std::next(next) : results_.erase(next);
  }

  // Blocks are cut by the address at the other end, so that the same data matches however the runtime stages it.
  const uint64_t phase = source.other_end != 0 ? host.begin - source.other_end : host.begin;
  for (const Range part : wanted.within()) {
    bool readable = true;
    for_each_piece(part, kBlockSize, phase, [&](Range block) {
      readable = readable && try_read(block.begin, block.size(), block_);
      if (readable) log_write(log_, allocations_, block.begin + shift, block_, Writer::HOST);
    });
  }
}

void HostMemory::restate(Allocation& allocation) {
  results_.clear();
  if (!allocation.shadow && !allocation.ignored) return;
  for_each_piece(allocation.range, kBlockSize, allocation.range.begin, [&](Range block) {
    if (!allocation.shadow && !try_read(allocation.to_host(block.begin), block.size(), block_)) return;
    const ByteView bytes = allocation.shadow ? ByteView(shadow_of(allocation, block.begin), block.size()) : block_;
    if (!all_zero(bytes)) log_write(log_, allocations_, block.begin, bytes, Writer::SNAPSHOT);
  });
  if (allocation.ignored)
    log_.add([&](schema::Event::Builder event) { event.setHostcallBuffer(allocation.range.begin); });
}

void HostMemory::absorb(Allocation& allocation, uint64_t address, ByteView bytes) {
  if (allocation.shadow) copy_bytes(bytes, shadow_of(allocation, address));
}

bool HostMemory::spend(uint64_t bytes) {
  // Half is kept for when the GPU is idle, since what is found after such a scan is certainly the host's.
  if (budget_ - static_cast<double>(bytes) >= (finished_before_ && !work_.has_kernels() ? 0 : kMaxBudget / 2)) {
    budget_ -= static_cast<double>(bytes);
    return true;
  }
  if (!std::exchange(skipped_any_, true)) {
    log_.add_note(schema::Note::Kind::REMARK,
                  "Pinned memory that no kernel argument pointed to was not compared before every launch. If kernels "
                  "reach it through pointers that they stored, record with --scan-all.");
  }
  return false;
}

template <typename Required>
void HostMemory::scan_exposed(Required required) {
  if (exposed_.empty()) return;
  const auto now = std::chrono::steady_clock::now();
  const std::chrono::duration<double> elapsed = now - std::exchange(budget_time_, now);
  budget_ = std::min(kMaxBudget, budget_ + elapsed.count() * kBudgetPerSecond);

  uint64_t total = 0;
  for (const auto& [size, allocation] : exposed_) {
    total += size;
    const bool for_free = total <= kFreeBytes || log_.settings().scan_all || required(*allocation);
    if (!for_free && !spend(size)) continue;
    scan_whole(*allocation);
  }
  end_pass();
  expose_escaped();
}

void HostMemory::scan_for(uint64_t kernel) {
  scan_exposed([&](const Allocation& allocation) { return allocation.escaped || allocation.last_kernel == kernel; });
}

void HostMemory::scan_for_unfinished() {
  scan_exposed(
      [&](const Allocation& allocation) { return allocation.escaped || allocation.named_by_unfinished(work_); });
}

void HostMemory::scan_within_budget() {
  scan_exposed([](const Allocation&) { return false; });
}

bool HostMemory::scan_small() {
  bool changed = false;
  uint64_t total = 0;
  for (const auto& [size, allocation] : exposed_) {
    if ((total += size) > kTimerBytes) break;
    changed |= scan_whole(*allocation);
  }
  end_pass();
  expose_escaped();
  return changed;
}

bool HostMemory::scan_whole(Allocation& allocation) {
  const bool changed = scan(allocation, allocation.range);
  allocation.shadow->kernels_finished = work_.kernels_finished();
  allocation.shadow->watched_since_wait = true;
  return changed;
}

bool HostMemory::scan(Allocation& allocation, Range range) {
  std::optional<RangeSet> arriving;
  for_each_piece(range, kBlockSize, allocation.range.begin, [&](Range block) {
    const uint64_t host = allocation.to_host(block.begin);
    const auto differs_from = [&](const uint8_t* known) {
      bool differs = false;
      try_access(Range::of(host, block.size()),
                 [&] { differs = std::memcmp(pointer_to(host), known, block.size()) != 0; });
      return differs;
    };
    if (!differs_from(shadow_of(allocation, block.begin))) return;
    // Read until it holds still, so that a flag is not seen without the data that was stored before it.
    int tries = 3;
    while (try_read(host, block.size(), block_) && work_.has_kernels() && --tries > 0 && differs_from(block_.data())) {
    }
    if (block_.empty()) return;
    if (!arriving) arriving = arriving_copies();
    account_for_block(allocation, block, *arriving);
  });
  return arriving.has_value();
}

// Logs how `block_` differs from the shadow, and makes it the shadow.
void HostMemory::account_for_block(Allocation& allocation, Range block, const RangeSet& arriving) {
  Shadow& shadow = *allocation.shadow;
  const std::span<uint8_t> before(shadow_of(allocation, block.begin), block.size());
  const Range host = allocation.to_host(block);
  for (const Range part : arriving.within(host)) {
    copy_bytes(before.subspan(part.begin - host.begin, part.size()), &block_[part.begin - host.begin]);
  }

  const Writer writer = likely_writer(shadow);
  const bool exact = writer != Writer::HOST || shadow.device_wrote || work_.size() != 0;
  const Range changed = span_of_difference(block.begin, before, block_);
  const auto part = [&](ByteView bytes) {
    bytes = bytes.subspan(changed.begin - block.begin, changed.size());
    return Bytes(bytes.begin(), bytes.end());
  };
  if (changed.empty()) return;
  if (writer == Writer::HOST || !host_was_idle(allocation, block)) {
    if (writer != Writer::HOST && changed.size() <= kFlagSize) {
      flags_.push_back({changed.begin, part(before), part(block_), writer});
    } else {
      log_difference(log_, allocations_, block.begin, before, block_, writer, exact);
    }
  }
  if (writer != Writer::HOST) {
    shadow.device_wrote = true;
    if (!allocation.is_mailbox) shadow.unchecked.add(changed.widened(kPageSize) & allocation.range);
  }
  copy_bytes(block_, before.data());
}

// A small change may be the flag that lets a running kernel read a large one. Small buffers are read first, so that
// the flag is never seen without the data; and it is logged last, so that a replay does not store it first.
void HostMemory::end_pass() {
  for (const SmallChange& flag : std::exchange(flags_, {})) {
    log_difference(log_, allocations_, flag.address, flag.before, flag.after, flag.writer, true);
  }
}

Writer HostMemory::likely_writer(const Shadow& shadow) {
  if (shadow.kernels_finished == work_.kernels_finished()) {
    return work_.kernel_may_be_running() ? Writer::HOST_OR_RUNNING : Writer::HOST;
  }
  return shadow.kernels_finished == finished_before_ ? Writer::HOST_OR_FINISHED : Writer::HOST_OR_ANY;
}

bool HostMemory::host_was_idle(const Allocation& allocation, Range block) const {
  // Locked and managed memory may share its outer pages with the waiting thread's stack, or with the runtime's heap.
  const bool at_edge = block.begin == allocation.range.begin || block.end == allocation.range.end;
  if (allocation.kind != Allocation::Kind::HOST && at_edge) return false;
  return waiter_ && allocation.shadow->watched_since_wait &&
         hsarr_activity_apart_from(waiter_->clock) == waiter_->activity;
}

void HostMemory::begin_wait() {
  end_wait();
  if (exposed_.empty() || !work_.has_kernels()) return;
  Waiter waiter{};
  pthread_getcpuclockid(pthread_self(), &waiter.clock);
  waiter.activity = hsarr_activity_apart_from(waiter.clock);
  for (const auto& [size, allocation] : exposed_) allocation->shadow->watched_since_wait = false;
  scan_within_budget();
  waiter_ = waiter;
}

void HostMemory::after_finish(const Finished& finished) {
  // A later copy may have overwritten an earlier one's destination.
  std::vector<const Operation*> copies;
  copies.reserve(finished.copies.size());
  for (const Operation& operation : finished.copies) {
    if (!operation.discards) copies.push_back(&operation);
  }
  std::ranges::sort(copies, std::greater(), &Operation::number);
  RangeSet covered = copies.empty() ? RangeSet() : arriving_copies();
  std::vector<std::pair<Transfer, uint64_t>> deliveries;
  for (const Operation* copy : copies) {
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
  for (const Operation& operation : finished.copies) {
    if (operation.discards) save_dropped_pages(operation);
  }

  if (finished.kernels != 0) {
    finished_before_ = work_.kernels_finished() - finished.kernels;
    scan_exposed(
        [&](Allocation& allocation) { return allocation.escaped || allocation.last_kernel >= finished.first_kernel; });
    finished_before_.reset();
  }
  if (work_.has_kernels()) return;
  for (const auto& [size, allocation] : exposed_) {
    if (allocation->shadow->kernels_finished == work_.kernels_finished()) check_changed(*allocation);
  }
}

// The runtime may drop discarded pages or leave them. A replay leaves them, so the zeros of dropped ones are input.
void HostMemory::save_dropped_pages(const Operation& discard) {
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
  if (allocation.shadow->unchecked.empty()) return;
  RangeSet ranges = std::exchange(allocation.shadow->unchecked, {});
  for (const Range part : arriving_copies().within(allocation.to_host(allocation.range))) {
    ranges.remove(allocation.from_host(part));
  }
  for (const Range range : ranges.within()) {
    for_each_piece(range, kBlockSize, allocation.range.begin, [&](Range block) {
      log_.check(block.begin, {shadow_of(allocation, block.begin), block.size()}, allocation.last_kernel);
    });
  }
}

}  // namespace hsarr::capture
