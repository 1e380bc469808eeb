#pragma once

#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <span>

#include "emulator/isa/launch.h"

namespace hsarr::emulator {

constexpr uint64_t kPageSize = 4096;

enum class Access { read, write };

// Thrown when a queue touches what its GPU may not.
struct PageFault {
  uint64_t address = 0;
  Access access = Access::read;
};

// All that one GPU can reach. Every address in a packet, a signal or a kernel goes through it. It may change only
// while the command processor is paused.
class PageTable final : public isa::AddressSpace {
 public:
  struct Entry {
    isa::Mapping mapping;
    std::shared_ptr<void> owner{};  // Keeps the bytes alive.
    // The program's own memory, which it may unmap without a word to the driver. It is probed before each use.
    bool borrowed = false;
    // Whether nothing has touched some of its bytes, which are then zero. To read them would give them memory.
    std::function<bool(std::span<const std::byte>)> is_untouched{};
  };

  // Replaces whatever was there.
  void map(Entry entry);
  void unmap(uint64_t address, uint64_t size);

  void end_exclusion() { shares_memory_ = true; }  // Another process may have any of it from now on.

  // XNACK: a page that is not in the table is the process's own page at that address, if `is_pageable` says so.
  using IsPageable = std::function<bool(uint64_t page)>;
  void retry_faults(IsPageable is_pageable) { is_pageable_ = std::move(is_pageable); }

  std::optional<isa::Mapping> find(uint64_t address) const override;

  // The host bytes behind `address`: `size` of them, or fewer if the mapping ends first. These throw PageFault.
  std::span<std::byte> reach(uint64_t address, uint64_t size, Access access) const;
  void read(uint64_t address, std::span<std::byte> out) const;
  void copy(uint64_t to, uint64_t from, uint64_t size) const;

  template <typename T>
  T read(uint64_t address) const {
    T value;
    read(address, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  // An object to use in place. Like the hardware, it ignores the address bits below the object's alignment.
  template <typename T>
  T& at(uint64_t address) const {
    address &= ~(alignof(T) - 1);
    const std::span bytes = reach(address, sizeof(T), std::is_const_v<T> ? Access::read : Access::write);
    if (bytes.size() < sizeof(T)) throw PageFault{address + bytes.size()};
    return *reinterpret_cast<T*>(bytes.data());
  }

 private:
  void split(uint64_t address);
  bool is_untouched(uint64_t address, std::span<const std::byte> bytes) const;
  std::optional<isa::Mapping> find_pageable(uint64_t address) const;

  std::map<uint64_t, Entry> entries_;
  IsPageable is_pageable_;
  bool shares_memory_ = false;
};

// A page table in which every missing page but one is a page of no meaning, so that only that one can fault.
class ForgivingMemory final : public isa::AddressSpace {
 public:
  ForgivingMemory(const PageTable& table, uint64_t faulting_page) : table_(table), faulting_page_(faulting_page) {}

  std::optional<isa::Mapping> find(uint64_t address) const override;

 private:
  const PageTable& table_;
  uint64_t faulting_page_;
};

// Whether the process has memory at every page of a range.
bool is_host_memory(uint64_t address, uint64_t size);

}  // namespace hsarr::emulator
