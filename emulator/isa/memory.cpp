#include "emulator/isa/memory.h"

#include <utility>

#include "emulator/isa/wave.h"

namespace hsarr::isa {
namespace {

bool holds(const Mapping& mapping, u64 address) { return address - mapping.address < mapping.size; }

// Grows `range` to cover `next`, if that starts within it or at its end.
bool absorb(AddressRange& range, const AddressRange& next) {
  if (next.address - range.address > range.size) return false;
  range.size = std::max(range.size, next.address + next.size - range.address);
  return true;
}

// Merges before the list would grow, so that its size follows the bytes touched and not the number of accesses.
void append_range(std::vector<AddressRange>& ranges, const AddressRange& range) {
  if (!ranges.empty() && absorb(ranges.back(), range)) return;
  if (ranges.size() == ranges.capacity()) {
    normalise(ranges);
    ranges.reserve(std::max<size_t>(2 * ranges.size(), 256));
  }
  ranges.push_back(range);
}

void insert_once(std::vector<Inexact>& all, std::string_view operation, Inexact::Cause cause, bool is_wide) {
  const auto place = std::ranges::lower_bound(all, operation, std::less<std::string_view>(), &Inexact::operation);
  if (place == all.end() || place->operation != operation) all.insert(place, {std::string(operation), cause, is_wide});
}

}  // namespace

void normalise(std::vector<AddressRange>& ranges) {
  std::ranges::sort(ranges, {}, &AddressRange::address);
  size_t kept = 0;
  for (const AddressRange& range : ranges) {
    if (kept == 0 || !absorb(ranges[kept - 1], range)) ranges[kept++] = range;
  }
  ranges.resize(kept);
}

bool Memory::select_scratch(u64 address) {
  const u64 wave = (address - kScratchBase) / kScratchSpacing, offset = address % kScratchSpacing;
  if (offset >= scratch_per_wave_ || wave >= scratch_.size() / scratch_per_wave_) return false;
  latest_ = {address - offset, scratch_per_wave_, &scratch_[wave * scratch_per_wave_]};
  return true;
}

bool Memory::select_mapping(u64 address) {
  if (address >= kScratchBase) return select_scratch(address);
  for (const Mapping& mapping : recent_) {
    if (holds(mapping, address)) {
      latest_ = mapping;
      return true;
    }
  }
  const std::optional<Mapping> found = space_.find(address);
  if (!found || !holds(*found, address)) return false;
  latest_ = recent_[misses_++ % recent_.size()] = *found;
  return true;
}

std::byte* Memory::find_slowly(u64 address, u64 size, Access access) {
  if (!select_mapping(address)) return nullptr;
  const u64 offset = address - latest_.address;
  if (size > latest_.size - offset || (access.is_write && !latest_.writable)) return nullptr;
  if (tracks_ && address < kScratchBase) track({address, size}, access);
  return latest_.host + offset;
}

std::span<const std::byte> Memory::rest_of_mapping(u64 address) {
  if (!select_mapping(address)) return {};
  return std::span(latest_.host, latest_.size).subspan(address - latest_.address);
}

// As much of a range as its first mapping holds.
std::span<std::byte> Memory::piece(u64 address, u64 size, Access access, unsigned thread) {
  size = std::min(size, rest_of_mapping(address).size());
  std::byte* host = find(address, size, access);
  if (!host) throw Fault{Stop::Kind::memory_fault, thread, address, access.is_write};
  return {host, size};
}

void Memory::read(u64 address, std::span<std::byte> bytes, bool is_atomic, unsigned thread) {
  for (size_t done = 0; done < bytes.size();) {
    const auto host = piece(address + done, bytes.size() - done, {false, is_atomic}, thread);
    std::memcpy(&bytes[done], host.data(), host.size());
    done += host.size();
  }
}

void Memory::write(u64 address, std::span<const std::byte> bytes, bool is_atomic, unsigned thread) {
  for (size_t done = 0; done < bytes.size();) {
    const auto host = piece(address + done, bytes.size() - done, {true, is_atomic}, thread);
    std::memcpy(host.data(), &bytes[done], host.size());
    done += host.size();
  }
}

void Memory::prefetch_ahead(u64 pc, std::span<const std::byte> bytes) {
  constexpr size_t kCacheLine = 64, kStridesAhead = 2;
  const auto here = reinterpret_cast<uintptr_t>(bytes.data());
  const uintptr_t stride = here - std::exchange(streams_[pc / 8 % streams_.size()], here);
  for (size_t i = 0; i < bytes.size(); i += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(here + kStridesAhead * stride + i), 0, 2);
  }
}

void Memory::track(AddressRange range, Access access) {
  if (access.is_atomic) {
    append_range(access.is_write ? accesses_.atomic_writes : accesses_.atomic_reads, range);
  } else {
    append_range(access.is_write ? accesses_.writes : accesses_.reads, range);
  }
}

void Memory::note_inexact(std::string_view operation, Inexact::Cause cause, bool is_wide) {
  insert_once(accesses_.inexact, operation, cause, is_wide);
}

void Memory::add_accesses_to(Accesses& total) {
  for (const auto& [operation, cause, is_wide] : accesses_.inexact)
    insert_once(total.inexact, operation, cause, is_wide);
  total.fenced |= accesses_.fenced;
  for (const auto list : {&Accesses::reads, &Accesses::writes, &Accesses::atomic_reads, &Accesses::atomic_writes}) {
    for (const AddressRange& range : accesses_.*list) append_range(total.*list, range);
  }
}

}  // namespace hsarr::isa
