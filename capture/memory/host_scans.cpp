// Comparing exposed memory with its shadow, and telling who may have changed it.

#include "capture/hooks/safe_access.h"
#include "capture/memory/host_memory.h"

namespace hsarr::capture {
namespace {

// Comparing runs at about 15 GB/s, so this lets scans that are only a precaution take about 4% of the time.
constexpr double kBudgetPerSecond = 600e6;
constexpr double kMaxBudget = 1024 * kMiB;
constexpr uint64_t kTimerBytes = 1 * kMiB;
constexpr uint64_t kFreeBytes = 128 * kKiB;  // So much of the smallest buffers is always compared.
constexpr uint64_t kFlagSize = 64;

constexpr const char* kSkippedNote =
    "Pinned memory that no pointer led to was not compared before every launch. If kernels reach it through pointers "
    "that they encode, record with --scan-all.";

}  // namespace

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

void HostMemory::scan_after(const Finished& finished) {
  finishing_ = &finished;
  scan_reachable([&](const Allocation& allocation) { return allocation.last_kernel >= finished.first_kernel; });
  finishing_ = nullptr;
  std::erase_if(in_use_, [&](const auto& entry) {
    Allocation* used = entry.second;
    if (used->shadow->slices) used->shadow->slices->forget_finished(work_);
    return !used->is_findable() && !used->named_by_unfinished(work_) && !suspected_.contains(used);
  });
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
  const bool changed = allocation.shadow->slices ? scan_pool(allocation) : scan(allocation, allocation.range);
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
  if (shadow.slices) shadow.slices->note_change(changed, origin.writer != Writer::DEVICE);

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

}  // namespace hsarr::capture
