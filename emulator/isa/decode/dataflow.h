#pragma once

// Which registers a step reads and writes, and what else an observer needs to know of it. Running it needs none of
// this.

#include <span>
#include <string>

#include "emulator/isa/decode/instruction.h"

namespace hsarr::isa {

// To observers SCC is a scalar register like the others.
constexpr u16 kScc = kScalarRegisters;

struct Registers {
  enum class Role : u8 { value, address };

  u16 first = 0;
  u8 count = 0;
  bool is_vector = false;
  Role role = Role::value;
  u8 halves = 3;  // A bit for each that is meant, the low one first.

  unsigned end() const { return first + count; }
  bool overlaps(const Registers& other) const {
    return is_vector == other.is_vector && first < other.end() && other.first < end() && (halves & other.halves) != 0;
  }
  std::string name() const;  // As assembly code has it: "v[4:5]".
};

class RegisterList {
 public:
  void add(const Registers& registers) {
    if (registers.count != 0) all_.at(size_++) = registers;
  }
  const Registers* begin() const { return all_.data(); }
  const Registers* end() const { return all_.data() + size_; }
  bool empty() const { return size_ == 0; }

 private:
  std::array<Registers, 5> all_;
  u8 size_ = 0;
};

struct Dataflow {
  enum class Unit : u8 {
    other,
    arithmetic,  // Its results depend on registers alone.
    branch,
    call,
    function_return,  // Or any other jump to an address in registers.
    barrier,
    memory,
  };
  // What it does with the bits of its sources.
  enum class Arithmetic : u8 {
    other,
    move,       // Passes some on as they are, perhaps in another place.
    selection,  // Takes its second source or its first, as a flag says.
    addition,
    subtraction,
    reversed_subtraction,
  };

  RegisterList reads, writes;
  Unit unit = Unit::other;
  Arithmetic arithmetic = Arithmetic::other;
  bool crosses_lanes = false;
  bool keeps_part = false;  // Of what its vector result held in active lanes.
};

// `m0` matters only to an operation with kRelativeSource or kRelativeResult.
Dataflow dataflow_of(const Instruction& step, unsigned wave_size, u32 m0 = 0);

}  // namespace hsarr::isa
