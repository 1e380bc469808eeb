#include "emulator/queues/page_table.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace hsarr::emulator {
namespace {

constexpr size_t kWorthACall = 64 * kPageSize;  // To the kernel.

// Futex calls that change nothing, and that answer EFAULT where a plain access would crash.
bool host_allows(std::byte* page, Access access) {
  uint32_t unused = 0;
  const long result = access == Access::write
                          ? syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, nullptr, page,
                                    FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 1))
                          : syscall(SYS_futex, page, FUTEX_CMP_REQUEUE_PRIVATE, 0, nullptr, &unused, 0);
  return result >= 0 || errno != EFAULT;
}

// One call for a large range of fresh pages is faster than a fault for each. It does no harm if it fails.
void populate(std::span<std::byte> bytes) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which glibc names only from 2.35.
  if (bytes.size() < kWorthACall) return;
  std::byte* first = bytes.data() - reinterpret_cast<uint64_t>(bytes.data()) % kPageSize;
  if (unsigned char resident = 0; mincore(first + kPageSize, 1, &resident) == 0 && !(resident & 1)) {
    madvise(first, bytes.size(), kPopulateWrite);
  }
}

// The whole mapping if it seems intact, or else what can be had of the one page.
std::optional<isa::Mapping> probe(const isa::Mapping& whole, uint64_t address) {
  const uint64_t page = address & ~(kPageSize - 1);
  std::byte* host = whole.host + (page - whole.address);
  const bool writable = host_allows(host, Access::write);
  if (writable && is_host_memory(reinterpret_cast<uint64_t>(whole.host), whole.size)) return whole;
  if (!writable && !host_allows(host, Access::read)) return std::nullopt;
  return isa::Mapping{page, kPageSize, host, writable && whole.writable, whole.grain};
}

}  // namespace

bool is_host_memory(uint64_t address, uint64_t size) {
  return msync(reinterpret_cast<void*>(address), size, MS_ASYNC) == 0;
}

void PageTable::map(Entry entry) {
  const uint64_t address = entry.mapping.address;
  unmap(address, entry.mapping.size);
  entries_.emplace(address, std::move(entry));
}

void PageTable::unmap(uint64_t address, uint64_t size) {
  split(address);
  split(address + size);
  entries_.erase(entries_.lower_bound(address), entries_.lower_bound(address + size));
}

void PageTable::split(uint64_t address) {
  const auto after = entries_.lower_bound(address);
  if (after == entries_.begin()) return;
  Entry& head = std::prev(after)->second;
  const uint64_t offset = address - head.mapping.address;
  if (offset >= head.mapping.size) return;
  Entry tail = head;
  tail.mapping.address = address;
  tail.mapping.size -= offset;
  tail.mapping.host += offset;
  head.mapping.size = offset;
  entries_.emplace(address, std::move(tail));
}

std::optional<isa::Mapping> PageTable::find(uint64_t address) const {
  const auto after = entries_.upper_bound(address);
  if (after == entries_.begin()) return find_pageable(address);
  const Entry& entry = std::prev(after)->second;
  if (address - entry.mapping.address >= entry.mapping.size) return find_pageable(address);
  isa::Mapping mapping = entry.mapping;
  mapping.is_exclusive &= !shares_memory_;
  return entry.borrowed ? probe(mapping, address) : mapping;
}

std::optional<isa::Mapping> PageTable::find_pageable(uint64_t address) const {
  const uint64_t page = address & ~(kPageSize - 1);
  if (!is_pageable_ || !is_pageable_(page)) return std::nullopt;
  return probe({page, kPageSize, reinterpret_cast<std::byte*>(page), true, isa::Grain::fine_remote}, address);
}

std::optional<isa::Mapping> ForgivingMemory::find(uint64_t address) const {
  alignas(kPageSize) static std::array<std::byte, kPageSize> stand_in;
  const uint64_t page = address & ~(kPageSize - 1);
  const std::optional<isa::Mapping> mapping = table_.find(address);
  return mapping || page == faulting_page_ ? mapping : isa::Mapping{page, kPageSize, stand_in.data()};
}

std::span<std::byte> PageTable::reach(uint64_t address, uint64_t size, Access access) const {
  const std::optional<isa::Mapping> mapping = find(address);
  if (!mapping || (access == Access::write && !mapping->writable)) throw PageFault{address, access};
  const uint64_t offset = address - mapping->address;
  return {mapping->host + offset, std::min(size, mapping->size - offset)};
}

void PageTable::read(uint64_t address, std::span<std::byte> out) const {
  for (uint64_t done = 0; done < out.size();) {
    const std::span piece = reach(address + done, out.size() - done, Access::read);
    std::memcpy(out.data() + done, piece.data(), piece.size());
    done += piece.size();
  }
}

bool PageTable::is_untouched(uint64_t address, std::span<const std::byte> bytes) const {
  const auto after = entries_.upper_bound(address);
  if (bytes.size() < kWorthACall || after == entries_.begin()) return false;
  const Entry& entry = std::prev(after)->second;
  return address - entry.mapping.address < entry.mapping.size && entry.is_untouched && entry.is_untouched(bytes);
}

void PageTable::copy(uint64_t to, uint64_t from, uint64_t size) const {
  for (uint64_t done = 0; done < size;) {
    const std::span source = reach(from + done, size - done, Access::read);
    const std::span target = reach(to + done, source.size(), Access::write);
    populate(target);
    if (is_untouched(from + done, source.first(target.size()))) {
      std::memset(target.data(), 0, target.size());
    } else {
      std::memmove(target.data(), source.data(), target.size());
    }
    done += target.size();
  }
}

}  // namespace hsarr::emulator
