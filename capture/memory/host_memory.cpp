#include "capture/memory/host_memory.h"

#include "capture/hooks/safe_access.h"

namespace hsarr::capture {
namespace {

constexpr uint64_t kMostSuspected = 256 * kKiB;
constexpr uint64_t kLeastSuspected = 64;  // HIP has a smaller buffer of its own, which would slow every program.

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
  if (allocation.range.size() >= kLeastPool && !log_.settings().scan_all && !log_.settings().checkpoints)
    shadow->slices = std::make_unique<Slices>();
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
  close_slices(allocation);
  if (allocation.shadow && !allocation.named_by_unfinished(work_)) check_changed(allocation);
}

void HostMemory::forget(Allocation& allocation) {
  check_unchecked(allocation);
  drop(allocation);
}

void HostMemory::hand_over(Allocation& earlier, std::span<Allocation* const> heirs) {
  close_slices(earlier);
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
    if (exposed->shadow->slices) exposed->shadow->slices->claim(exposed->from_host(shared).widened(kBlockSize));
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

}  // namespace hsarr::capture
