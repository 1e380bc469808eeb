#pragma once

// Follows pointers through a workgroup's registers, so that an address can be held to the buffer that it came from. It
// tags the upper half of each, which indexing only adds to. In doubt it drops the tag.

#include <unordered_map>

#include "emulator/observers/allocations.h"
#include "emulator/observers/search.h"

namespace hsarr::isa {

// How far before its buffer a pointer may be, for an array that does not count from 0.
inline constexpr u64 kLargestBias = 256;

// Numbers the pointers that a dispatch may meet: first one for each word of its kernargs, then one for each position in
// each buffer.
class PointerTable {
 public:
  using Id = u32;
  static constexpr Id kNone = ~Id{0};
  static constexpr Id kDifference = kNone - 1;  // Of two pointers. Added to one, it may rightly lead to the other.

  PointerTable(const Allocations& allocations, u64 correlation, u64 kernarg_address, std::span<const u32> kernargs);

  Id argument_with(u64 value) const;
  Id identify(u64 value, u64 loaded_from = 0) const;
  bool may_be_upper_half(u32 word) const { return allocations_.may_be_upper_half(word) || arguments_lead_nowhere_; }

  Pointer pointer(Id id) const;
  const Allocation* buffer(Id id) const;  // Null for an argument that is in none.
  size_t arguments() const { return arguments_.size(); }
  // Whether a pointer that was loaded from memory may be meant for `other`, which is next to the buffer that it is in.
  bool may_be_for(Id id, const Allocation& other) const;

 private:
  // Where two buffers meet, a pointer may be the end pointer of the first, or a one-based pointer of the second.
  enum class Position : u8 { inside, at_end_of_previous, just_before_next };
  static constexpr Id kPositions = 3;
  Position position_of(u64 value, const Allocation& buffer) const;

  struct Argument {
    u64 value = 0;  // 0 if it is no pointer.
    const Allocation* buffer = nullptr;
  };

  const Allocations& allocations_;
  const u64 correlation_, kernarg_address_;
  std::vector<Argument> arguments_;
  std::unordered_map<u64, Id> argument_by_value_;
  bool arguments_lead_nowhere_ = false;
};

// A register has one tag, which some of its lanes hold.
struct Tag {
  u64 lanes = 0;
  PointerTable::Id pointer = PointerTable::kNone;
};

class PointerTracker {
 public:
  PointerTracker(const PointerTable& table, const Workgroup& group);

  void before(const Step& step);
  void access(const Step& step, const Access& access);
  void after(const Step& step);

  // Of the address of the current memory instruction.
  Tag address_tag(const WaveView& wave) const { return waves_[wave.number].address; }

 private:
  struct WaveTags {
    std::array<Tag, kVectorRegisters> vectors;
    std::array<Tag, kScc + 1> scalars;
    std::unordered_map<u64, Tag> on_stack;  // By offset in private memory.
    std::unordered_map<u32, Tag> in_lanes;  // Scalars that are kept in a vector register, by that and the lane.
    Tag address;
    u64 source = 0;  // The address of the current load from global memory.
    std::array<Tag, 4> from_stack;

    Tag& of(bool is_vector, unsigned index) { return is_vector ? vectors[index] : scalars[index]; }
    Tag of(const Operand& operand) const;
  };

  static void compute(const Step& step, const WaveView& wave, WaveTags& tags);
  static std::pair<Tag, Tag> shifted(const Instruction& in, const WaveView& wave, const WaveTags& tags);
  static void move_scalar_in_lane(const Step& step, const WaveView& wave, WaveTags& tags);
  void tag_loaded(const Registers& loaded, const WaveView& wave, WaveTags& tags) const;

  const PointerTable& table_;
  std::vector<WaveTags> waves_;
};

}  // namespace hsarr::isa
