#pragma once

// One thread's view of the GPU's memory during one call of Dispatch::run.

#include <array>
#include <span>
#include <vector>

#include "emulator/isa/launch.h"
#include "emulator/isa/numbers.h"

namespace hsarr::isa {

// The base in the buffer descriptor of a wave's private memory is an address like any other, and GCC keeps its stack
// there. The waves of a workgroup have theirs far apart, above every address that the driver maps: so far that
// the distance drops out of the 32-bit offset that a buffer instruction makes of the base.
constexpr u64 kScratchBase = u64{1} << 47;
constexpr u64 kScratchSpacing = u64{1} << 38;

// Reads as zero and ignores writes, as all LDS beyond a workgroup's share does.
constexpr u64 kNowhere = kLdsAperture + 0xffff0000;

constexpr bool in_aperture(u64 address) {
  return address >> 32 == kLdsAperture >> 32 || address >> 32 == kScratchAperture >> 32;
}

enum class Intent : bool { read, write };

class MemoryView {
 public:
  explicit MemoryView(const AddressSpace& space) : space_(space) {}

  // The private memory of the workgroup that runs from now on, wave after wave.
  void use_scratch(std::span<std::byte> bytes, u64 bytes_per_wave) {
    scratch_ = bytes;
    scratch_per_wave_ = bytes_per_wave;
    if (latest_.address >= kScratchBase) latest_ = {};
  }

  // The host bytes behind a range, or null unless one mapping holds all of it and allows the access.
  std::byte* find(u64 address, u64 size, Intent intent) {
    const u64 offset = address - latest_.address;
    if (offset >= latest_.size || size > latest_.size - offset || (intent == Intent::write && !latest_.writable)) {
      return find_slowly(address, size, intent);
    }
    return latest_.host + offset;
  }

  // These cross from one mapping to the next, and throw a Fault of `thread` at the first byte that is out of reach.
  void read(u64 address, std::span<std::byte> bytes, unsigned thread);
  void write(u64 address, std::span<const std::byte> bytes, unsigned thread);

  // Empty if there is none.
  Mapping mapping_at(u64 address) {
    return address - latest_.address < latest_.size || select_mapping(address) ? latest_ : Mapping{};
  }

  // From `address` to the end of its mapping.
  std::span<const std::byte> rest_of_mapping(u64 address);
  // The same, but if that is under `size` bytes it goes on into the next mappings, in a copy that `joined` holds.
  std::span<const std::byte> at_least(u64 size, u64 address, std::vector<std::byte>& joined);

  // The emulator is too slow for the host to notice a stream. So when the instruction at `pc` takes these bytes, this
  // asks for those that it will take if it goes on in strides like the last.
  void prefetch_ahead(u64 pc, std::span<const std::byte> bytes);

 private:
  std::byte* find_slowly(u64 address, u64 size, Intent intent);
  bool select_mapping(u64 address);
  bool select_scratch(u64 address);
  std::span<std::byte> piece(u64 address, u64 size, Intent intent, unsigned thread);

  const AddressSpace& space_;
  std::span<std::byte> scratch_;
  u64 scratch_per_wave_ = 0;
  Mapping latest_;
  std::array<Mapping, 8> recent_;
  unsigned misses_ = 0;
  std::array<uintptr_t, 32> streams_{};  // Where instructions were last, by their own address.
};

}  // namespace hsarr::isa
