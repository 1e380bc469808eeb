#pragma once

// One thread's view of the GPU's memory during one call of Dispatch::run.

#include <array>
#include <span>
#include <vector>

#include "emulator/isa/dispatch.h"
#include "emulator/isa/numbers.h"

namespace hsarr::isa {

// The base in the buffer descriptor of a wave's private memory is an address like any other, and GCC keeps its stack
// there. The waves of a workgroup have theirs far apart, above every address that the driver maps: so far that
// the distance drops out of the 32-bit offset that a buffer instruction makes of the base.
constexpr u64 kScratchBase = u64{1} << 47;
constexpr u64 kScratchSpacing = u64{1} << 38;

struct Access {
  bool is_write = false;
  bool is_atomic = false;
};

// Sorts and merges.
void normalise(std::vector<AddressRange>& ranges);

class Memory {
 public:
  Memory(const AddressSpace& space, bool tracks) : space_(space), tracks_(tracks) {}

  // The private memory of the workgroup that runs from now on, wave after wave.
  void use_scratch(std::span<std::byte> bytes, u64 bytes_per_wave) {
    scratch_ = bytes;
    scratch_per_wave_ = bytes_per_wave;
    if (latest_.address >= kScratchBase) latest_ = {};
  }

  // The host bytes behind a range, or null unless one mapping holds all of it and allows the access.
  std::byte* find(u64 address, u64 size, Access access) {
    const u64 offset = address - latest_.address;
    if (offset >= latest_.size || size > latest_.size - offset || tracks_ || (access.is_write && !latest_.writable)) {
      return find_slowly(address, size, access);
    }
    return latest_.host + offset;
  }

  // These cross from one mapping to the next, and throw a Fault of `thread` at the first byte that is out of reach.
  void read(u64 address, std::span<std::byte> bytes, bool is_atomic, unsigned thread);
  void write(u64 address, std::span<const std::byte> bytes, bool is_atomic, unsigned thread);

  // Empty if there is none. Whoever uses it must also call `find`, if accesses are tracked.
  Mapping mapping_at(u64 address) {
    return address - latest_.address < latest_.size || select_mapping(address) ? latest_ : Mapping{};
  }
  bool tracks() const { return tracks_; }

  // From `address` to the end of its mapping. Not tracked, since it is for code.
  std::span<const std::byte> rest_of_mapping(u64 address);

  // The emulator is too slow for the host to notice a stream. So when the instruction at `pc` takes these bytes, this
  // asks for those that it will take if it goes on in strides like the last.
  void prefetch_ahead(u64 pc, std::span<const std::byte> bytes);

  void note_fence() { accesses_.fenced = true; }
  void note_inexact(std::string_view operation, Inexact::Cause cause, bool is_wide);
  void add_accesses_to(Accesses& total);

 private:
  std::byte* find_slowly(u64 address, u64 size, Access access);
  bool select_mapping(u64 address);
  bool select_scratch(u64 address);
  std::span<std::byte> piece(u64 address, u64 size, Access access, unsigned thread);
  void track(AddressRange range, Access access);

  const AddressSpace& space_;
  const bool tracks_;
  std::span<std::byte> scratch_;
  u64 scratch_per_wave_ = 0;
  Mapping latest_;
  std::array<Mapping, 8> recent_;
  unsigned misses_ = 0;
  std::array<uintptr_t, 32> streams_{};  // Where instructions were last, by their own address.
  Accesses accesses_;
};

}  // namespace hsarr::isa
