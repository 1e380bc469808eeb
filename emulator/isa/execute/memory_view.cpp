#include "emulator/isa/execute/memory_view.h"

#include <utility>

#include "emulator/isa/registers/wave.h"

namespace hsarr::isa {
namespace {

bool holds(const Mapping& mapping, u64 address) { return address - mapping.address < mapping.size; }

}  // namespace

bool MemoryView::select_scratch(u64 address) {
  const u64 wave = (address - kScratchBase) / kScratchSpacing, offset = address % kScratchSpacing;
  if (offset >= scratch_per_wave_ || wave >= scratch_.size() / scratch_per_wave_) return false;
  latest_ = {address - offset, scratch_per_wave_, &scratch_[wave * scratch_per_wave_]};
  return true;
}

bool MemoryView::select_mapping(u64 address) {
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

std::byte* MemoryView::find_slowly(u64 address, u64 size, Intent intent) {
  if (!select_mapping(address)) return nullptr;
  const u64 offset = address - latest_.address;
  if (size > latest_.size - offset || (intent == Intent::write && !latest_.writable)) return nullptr;

  return latest_.host + offset;
}

std::span<const std::byte> MemoryView::rest_of_mapping(u64 address) {
  if (!select_mapping(address)) return {};
  return std::span(latest_.host, latest_.size).subspan(address - latest_.address);
}

std::span<const std::byte> MemoryView::at_least(u64 size, u64 address, std::vector<std::byte>& joined) {
  std::span<const std::byte> rest = rest_of_mapping(address);
  if (rest.size() >= size) return rest;
  for (; !rest.empty() && joined.size() < size; rest = rest_of_mapping(address + joined.size())) {
    rest = rest.first(std::min<u64>(rest.size(), size - joined.size()));
    joined.insert(joined.end(), rest.begin(), rest.end());
  }
  return joined;
}

// As much of a range as its first mapping holds.
std::span<std::byte> MemoryView::piece(u64 address, u64 size, Intent intent, unsigned thread) {
  size = std::min(size, rest_of_mapping(address).size());
  std::byte* host = find(address, size, intent);
  if (!host) throw Fault{Stop::Kind::memory_fault, thread, address, intent == Intent::write};
  return {host, size};
}

void MemoryView::read(u64 address, std::span<std::byte> bytes, unsigned thread) {
  for (size_t done = 0; done < bytes.size();) {
    const auto host = piece(address + done, bytes.size() - done, Intent::read, thread);
    std::memcpy(&bytes[done], host.data(), host.size());
    done += host.size();
  }
}

void MemoryView::write(u64 address, std::span<const std::byte> bytes, unsigned thread) {
  for (size_t done = 0; done < bytes.size();) {
    const auto host = piece(address + done, bytes.size() - done, Intent::write, thread);
    std::memcpy(host.data(), &bytes[done], host.size());
    done += host.size();
  }
}

void MemoryView::prefetch_ahead(u64 pc, std::span<const std::byte> bytes) {
  constexpr size_t kCacheLine = 64, kStridesAhead = 2;
  const auto here = reinterpret_cast<uintptr_t>(bytes.data());
  const uintptr_t stride = here - std::exchange(streams_[pc / 8 % streams_.size()], here);
  for (size_t i = 0; i < bytes.size(); i += kCacheLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(here + kStridesAhead * stride + i), 0, 2);
  }
}

}  // namespace hsarr::isa
