#include "capture/memory/host_memory.h"

#include "capture/hooks/safe_access.h"

namespace hsarr::capture {
namespace {

// Comparing runs at about 15 GB/s, so this lets scans that are only a precaution take about 4% of the time.
constexpr double kBudgetPerSecond = 600e6;
constexpr double kMaxBudget = 1024 * kMiB;
constexpr uint64_t kTimerBytes = 1 * kMiB;
constexpr uint64_t kFreeBytes = 128 * kKiB;  // So much of the smallest buffers is always compared.
constexpr uint64_t kFlagSize = 64;
constexpr uint64_t kLargestCheckedWhole = 1 * kMiB;
constexpr uint64_t kMostSuspected = 256 * kKiB;
constexpr uint64_t kLeastSuspected = 64;  // HIP has a smaller buffer of its own, which would slow every program.

constexpr const char* kSkippedNote =
    "Pinned memory that no pointer led to was not compared before every launch. If kernels reach it through pointers "
    "that they encode, record with --scan-all.";

}  // namespace

Range HostMemory::to_host(Range range) {
  const Allocation* allocation = allocations_.at(range.begin);
  return allocation ? allocation->to_host(range) : range;
}

RangeSet HostMemory::arriving_copies() {
  RangeSet arriving;
  for (const WatchedOperation* copy : work_.copies_under_way()) {
    for (const Transfer& destination : copy->destinations) arriving.add(to_host(destination.range));
  }
  return arriving;
}

void HostMemory::note_use(Allocation& allocation) {
  if (allocation.shadow) in_use_.emplace(allocation.range.size(), &allocation);
}

void HostMemory::note_use_of_escaped() {
  for (const uint64_t address : allocations_.to_expose) {
    if (Allocation* allocation = allocations_.at(address)) note_use(*allocation);
  }
}

std::vector<Allocation*>& HostMemory::up_to_date() {
  if (std::exchange(up_to_date_at_, work_.kernels_finished()) != work_.kernels_finished()) up_to_date_.clear();
  return up_to_date_;
}

void HostMemory::expose(Allocation& allocation) {
  if (allocation.shadow || allocation.ignored || allocation.in_vram) return note_use(allocation);
  // The shadow is filled first: a store that falls between the two reads then shows up again, and is not lost.
  auto shadow = std::make_unique<Shadow>(Shadow{ShadowBytes(allocation.range), work_.kernels_finished()});
  for_each_piece(allocation.range, kBlockSize, allocation.range.begin, [&](Range block) {
    const ByteView now(pointer_to(allocation.to_host(block.begin)), block.size());
    try_access(allocation.to_host(block), [&] { shadow->bytes.set_block(block.begin, now); });
  });
  save_input({allocation.range, 0});

  const auto first = first_ending_after(results_, allocation.range.begin);
  const auto last = results_.lower_bound(allocation.range.end);
  shadow->device_wrote = first != last;
  results_.erase(first, last);
  allocation.shadow = std::move(shadow);
  exposed_.emplace(allocation.range.size(), &allocation);
  note_use(allocation);
  up_to_date().push_back(&allocation);
}

void HostMemory::expose_escaped() {
  while (!allocations_.to_expose.empty()) {
    Allocation* allocation = allocations_.at(allocations_.to_expose.back());
    allocations_.to_expose.pop_back();
    if (allocation) expose(*allocation);
  }
}

void HostMemory::consider(const Allocation& fresh) {
  const uint64_t size = fresh.range.size();
  if (fresh.kind == Allocation::Kind::HOST && size >= kLeastSuspected && size <= kMostSuspected) {
    unused_.push_back(fresh.range.begin);
  }
}

void HostMemory::expose_unused() {
  for (const uint64_t address : unused_) {
    Allocation* allocation = allocations_.at(address);
    if (!allocation || allocation->kind != Allocation::Kind::HOST || allocation->shadow || allocation->ignored ||
        allocation->has_plain_use || suspected_bytes_ + allocation->range.size() > kMostSuspected) {
      continue;
    }
    expose(*allocation);
    suspected_.insert(allocation);
    suspected_bytes_ += allocation->range.size();
  }
  unused_.clear();
}

void HostMemory::note_plain_use(Allocation& allocation) {
  note_use(allocation);
  if (std::exchange(allocation.has_plain_use, true) || !suspected_.contains(&allocation)) return;
  if (allocation.last_kernel == 0 && !allocation.escaped && !log_.settings().scan_all) drop(allocation);
}

void HostMemory::end_suspicion(Allocation& allocation) {
  if (suspected_.erase(&allocation) != 0) suspected_bytes_ -= allocation.range.size();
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
    absorb(*heir, shared.begin, earlier.shadow->bytes.at(shared));
    Shadow& shadow = *heir->shadow;
    shadow.kernels_finished = std::min(shadow.kernels_finished, earlier.shadow->kernels_finished);
    if (shadow.kernels_finished != work_.kernels_finished()) std::erase(up_to_date(), heir);
    shadow.device_wrote |= earlier.shadow->device_wrote;
    for (const Range part : earlier.shadow->unchecked.within(shared)) shadow.unchecked.add(part);
  }
  drop(earlier);
}

void HostMemory::drop(Allocation& allocation) {
  if (exposed_.erase({allocation.range.size(), &allocation}) != 0) std::erase(up_to_date(), &allocation);
  in_use_.erase({allocation.range.size(), &allocation});
  end_suspicion(allocation);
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
    if (allocations_.are_dead_ends_known && !exposed->is_dead_end)
      allocations_.find_pointers(exposed->shadow->bytes.at(exposed->from_host(shared)));
  }
  end_pass();
  for (auto next = first_ending_after(results_, range.begin); next != results_.end() && next->first < range.end;) {
    const Range result = to_host(next->second.range);
    const bool intact = try_read(result.begin, result.size(), block_) && hash_of(block_) == next->second.hash;
    if (intact) wanted.remove(result);
    if (intact && allocations_.are_dead_ends_known && result.overlaps(host)) allocations_.find_pointers(block_);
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
    const ByteView bytes = allocation.shadow ? ByteView(allocation.shadow->bytes.at(block)) : block_;
    if (!all_zero(bytes)) log_write(log_, allocations_, block.begin, bytes, Writer::SNAPSHOT);
  });
  if (allocation.ignored) log_.add_hostcall_buffer(allocation.range.begin);
}

void HostMemory::absorb(Allocation& allocation, uint64_t address, ByteView bytes) {
  if (allocation.shadow) copy_bytes(bytes, allocation.shadow->bytes.at(Range::of(address, bytes.size())).data());
}

void HostMemory::earn() {
  const auto now = surroundings_.time();
  const std::chrono::duration<double> elapsed = now - std::exchange(budget_time_, now);
  budget_ = std::min(kMaxBudget, budget_ + elapsed.count() * kBudgetPerSecond);
}

bool HostMemory::spend(uint64_t bytes) {
  // Half is kept for when the GPU is idle, since what is found after such a scan is certainly the host's.
  if (budget_ - static_cast<double>(bytes) < (finishing_ && !work_.has_kernels() ? 0 : kMaxBudget / 2)) return false;
  budget_ -= static_cast<double>(bytes);
  return true;
}

template <typename NeedOf>
void HostMemory::scan_exposed(NeedOf need_of) {
  if (exposed_.empty()) return;
  earn();
  const uint64_t host_activity = surroundings_.host_activity();
  uint64_t total = 0;
  std::vector<Allocation*> skipped;
  // Once the budget has run out, it does for no larger buffer either.
  const auto next_after = [&](BySize::const_iterator entry) {
    if (skipped.empty()) return std::next(entry);
    note_use_of_escaped();
    const auto used = in_use_.upper_bound(*entry);
    return used == in_use_.end() ? exposed_.cend() : exposed_.find(*used);
  };
  for (auto entry = exposed_.cbegin(); entry != exposed_.cend(); entry = next_after(entry)) {
    const auto [size, allocation] = *entry;
    const Need need = (total += size) <= kFreeBytes || log_.settings().scan_all ? Need::given : need_of(*allocation);
    if (need == Need::optional && !spend(size)) {
      if (!std::exchange(skipped_any_, true)) log_.add_note(schema::Note::Kind::REMARK, kSkippedNote);
      skipped.push_back(allocation);
      continue;
    }
    if (need == Need::findable && !allocation->escaped) compared_for_loans_ += size;
    if (need == Need::findable && allocation->is_dear_to_watch()) {
      compared_for_escapes_ += size;
      budget_ = std::max(0.0, budget_ - static_cast<double>(size));  // It needs no precaution so soon after this.
    }
    allocation->shadow->has_free_look |= need != Need::optional;
    scan_whole(*allocation, host_activity);
  }
  complete_look(host_activity, skipped);
}

// A store that releases a kernel must be found in one look with the input that was stored before it.
void HostMemory::complete_look(uint64_t host_activity, std::span<Allocation* const> skipped) {
  if (!pass_has_message_ || !work_.has_kernels()) skipped = {};
  for (Allocation* allocation : skipped) {
    if (!allocations_.may_be_found(*allocation) && !is_reached(*allocation)) continue;
    if (spend(allocation->range.size()) || std::exchange(allocation->shadow->has_free_look, false)) {
      scan_whole(*allocation, host_activity);
    }
  }
  end_pass();
  expose_escaped();
}

template <typename IsNeeded>
void HostMemory::scan_reachable(IsNeeded is_needed) {
  const auto need_of = [&](Allocation& allocation) {
    if (is_needed(allocation) || suspected_.contains(&allocation)) return Need::given;
    return allocations_.may_be_found(allocation) ? Need::findable : Need::optional;
  };
  const bool knew_dead_ends = allocations_.are_dead_ends_known;
  scan_exposed(need_of);
  if (knew_dead_ends && !allocations_.are_dead_ends_known) scan_exposed(need_of);  // It has found a new pointer.
}

void HostMemory::scan_for(uint64_t kernel) {
  scan_reachable([&](const Allocation& allocation) { return allocation.last_kernel == kernel; });
}

void HostMemory::scan_for_unfinished() {
  scan_reachable([&](const Allocation& allocation) { return allocation.named_by_unfinished(work_); });
}

void HostMemory::scan_within_budget() {
  scan_exposed([](const Allocation&) { return Need::optional; });
}

bool HostMemory::scan_for_messages() {
  // While the program stands still, a look at the large buffers too holds nobody up, and tells who changes them.
  const uint64_t host_activity = surroundings_.host_activity();
  const bool stands_still = std::exchange(watched_activity_, host_activity) == host_activity && host_activity != 0;
  earn();
  bool changed = false;
  std::vector<Allocation*> skipped;
  uint64_t total = 0;
  for (const auto& [size, allocation] : exposed_) {
    if ((total += size) <= kTimerBytes || (stands_still && waits_ == 0 && is_reached(*allocation) && spend(size))) {
      changed |= scan_whole(*allocation, host_activity);
    } else {
      skipped.push_back(allocation);
    }
  }
  complete_look(host_activity, skipped);
  return changed;
}

bool HostMemory::scan_whole(Allocation& allocation, uint64_t host_activity) {
  const bool changed = scan(allocation, allocation.range);
  if (std::exchange(allocation.shadow->kernels_finished, work_.kernels_finished()) != work_.kernels_finished())
    up_to_date().push_back(&allocation);
  allocation.shadow->host_activity = host_activity;
  allocation.shadow->was_out_of_reach &= allocations_.are_dead_ends_known;
  return changed;
}

bool HostMemory::scan(Allocation& allocation, Range range) {
  std::optional<RangeSet> arriving;
  for_each_piece(range, kBlockSize, allocation.range.begin, [&](Range block) {
    const uint64_t host = allocation.to_host(block.begin);
    const auto differs = [&](auto is_known) {
      bool is_new = false;
      try_access(Range::of(host, block.size()), [&] { is_new = !is_known(ByteView(pointer_to(host), block.size())); });
      return is_new;
    };
    if (!differs([&](ByteView now) { return allocation.shadow->bytes.equals(block.begin, now); })) return;
    const auto is_as_read = [&](ByteView now) { return std::memcmp(now.data(), block_.data(), now.size()) == 0; };
    // Read until it holds still, so that a flag is not seen without the data that was stored before it.
    int tries = 3;
    while (try_read(host, block.size(), block_) && work_.has_kernels() && --tries > 0 && differs(is_as_read)) {
    }
    if (block_.empty()) return;
    if (!arriving) arriving = arriving_copies();
    account_for_block(allocation, block, *arriving);
  });
  return arriving.has_value();
}

// Logs how `block_` differs from the shadow, and makes it the shadow.
void HostMemory::account_for_block(Allocation& allocation, Range block, const RangeSet& arriving) {
  const Shadow& shadow = *allocation.shadow;
  Origin origin{likely_writer(shadow)};
  if (origin.writer != Writer::HOST) origin.unreached = !is_reached(allocation);
  RangeSet inner;
  inner.add(block);
  for (const Range part : arriving.within(allocation.to_host(block))) inner.remove(allocation.from_host(part));
  const auto account_for = [&](Range part, Origin of_part) {
    account_for_part(allocation, part, ByteView(block_).subspan(part.begin - block.begin, part.size()), of_part);
  };
  // The runtime's threads and the recorder use the heap while the program stands still, and a wait uses the stack.
  const auto account_for_shared = [&](const RangeSet& shared, bool unreached) {
    for (const Range range : shared.within(block)) {
      for (const Range part : inner.within(range)) account_for(part, {.writer = origin.writer, .unreached = unreached});
      inner.remove(range);
    }
  };
  if (origin.writer != Writer::HOST) {
    account_for_shared(allocation.margins, true);
    account_for_shared(allocation.edges, origin.unreached || !(shadow.was_given || allocation.escaped));
    const bool stood_still = shadow.host_activity != 0 && shadow.host_activity == surroundings_.host_activity();
    const bool may_be_heap = allocation.was_locked && !is_given(allocation);
    if (stood_still && !origin.unreached && !may_be_heap &&
        !surroundings_.may_outsiders_write(allocation, block.begin)) {
      origin.writer = Writer::DEVICE;
    }
  }
  for (const Range part : inner.within()) account_for(part, origin);
}

void HostMemory::account_for_part(Allocation& allocation, Range part, ByteView now, Origin origin) {
  Shadow& shadow = *allocation.shadow;
  const std::span<uint8_t> before = shadow.bytes.at(part);
  const Range changed = span_of_difference(part.begin, before, now);
  if (changed.empty()) return;

  if (origin.writer == Writer::HOST) {
    log_change(part.begin, before, now, origin, shadow.device_wrote || work_.size() != 0);
  } else {
    const auto of_change = [&](ByteView bytes) {
      bytes = bytes.subspan(changed.begin - part.begin, changed.size());
      return Bytes(bytes.begin(), bytes.end());
    };
    pass_has_message_ |= origin.writer != Writer::DEVICE;
    // The results that a wait ends with are checked, and need not be in the trace twice.
    const bool is_awaited = origin.writer == Writer::DEVICE && (waits_ != 0 || log_.settings().checkpoints);
    if (changed.size() <= kFlagSize) {
      allocations_.find_pointers(now);
      if (!is_awaited || work_.has_kernels())
        flags_.push_back({changed.begin, of_change(before), of_change(now), origin});
    } else if (is_awaited) {
      allocations_.find_pointers(now);
    } else {
      log_change(part.begin, before, now, origin, true);
    }
    shadow.device_wrote = true;
    if (!allocation.is_mailbox) shadow.unchecked.add(changed.widened(kPageSize) & allocation.range);
    if (!allocation.is_mailbox && !origin.unreached) shadow.unchecked_early.add(changed);
  }
  copy_bytes(now, before.data());
}

void HostMemory::log_change(uint64_t address, ByteView before, ByteView after, Origin origin, bool exact) {
  if (origin.writer != Writer::HOST) origin.same_look = std::exchange(pass_has_unknown_, true);
  log_difference(log_, allocations_, address, before, after, origin, exact);
}

// A small change may be the flag that lets a running kernel read a large one. Small buffers are read first, so that
// the flag is never seen without the data; and it is logged last, so that a replay does not store it first.
void HostMemory::end_pass() {
  for (const SmallChange& flag : std::exchange(flags_, {})) {
    log_change(flag.address, flag.before, flag.after, flag.origin, true);
  }
  pass_has_unknown_ = pass_has_message_ = false;
}

Writer HostMemory::likely_writer(const Shadow& shadow) {
  const uint64_t finished_since = work_.kernels_finished() - shadow.kernels_finished;
  if (finished_since == 0) return work_.kernel_may_be_running() ? Writer::HOST_OR_RUNNING : Writer::HOST;
  return finishing_ && finished_since == finishing_->kernels ? Writer::HOST_OR_FINISHED : Writer::HOST_OR_ANY;
}

bool HostMemory::is_given(const Allocation& allocation) const {
  return allocation.named_by_unfinished(work_) || (finishing_ && allocation.last_kernel >= finishing_->first_kernel);
}

void HostMemory::begin_wait() {
  if (work_.has_kernels()) scan_within_budget();
  ++waits_;
}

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

  if (finished.kernels != 0) {
    finishing_ = &finished;
    scan_reachable([&](const Allocation& allocation) { return allocation.last_kernel >= finished.first_kernel; });
    finishing_ = nullptr;
    std::erase_if(in_use_, [&](const auto& entry) {
      Allocation* used = entry.second;
      return !used->is_findable() && !used->named_by_unfinished(work_) && !suspected_.contains(used);
    });
  }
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
