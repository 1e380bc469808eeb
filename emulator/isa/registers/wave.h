#pragma once

// A wave's state, all but its vector registers.

#include <array>
#include <cstring>

#include "emulator/isa/decode/instruction.h"
#include "emulator/isa/fault.h"

namespace hsarr::isa {

// The MODE register.
struct Mode {
  static constexpr u32 kIndexesRegisters = 1 << 27;
  u32 bits = 0;

  unsigned rounding(Type type) const { return field(bits, type == Type::f32 ? 0 : 2, 2); }
  bool flushes_sources(Type type) const { return !field(bits, type == Type::f32 ? 4 : 6); }
  bool flushes_results(Type type) const { return !field(bits, type == Type::f32 ? 5 : 7); }
  bool clamps_nan() const { return field(bits, 8); }
  bool is_ieee() const { return field(bits, 9); }
  bool saturates_halves() const { return field(bits, 23); }
  bool indexes_registers() const { return (bits & kIndexesRegisters) != 0; }
  // Rounds to nearest and keeps denormals, as the host does.
  bool is_like_host() const { return field(bits, 0, 8) == 0xf0; }
  Mode made_like_host() const { return {(bits & ~0xffU) | 0xf0}; }
  bool operator==(const Mode&) const = default;
};

struct Wave {
  enum class State : u8 { running, at_barrier, ended };
  enum class Barrier : u8 {
    ahead,
    signalled,
    complete
  };  // The last: all have signalled, and this one has yet to wait.

  u64 pc = 0;
  Mode mode;
  State state = State::running;
  Barrier barrier = Barrier::ahead;
  bool scc = false;
  u8 size = 64;
  std::optional<u32> waits_since;  // At global wave sync: how many releases there had been.
  std::array<u32, kScalarRegisters> scalars{};

  template <typename T>
  T get(unsigned index) const {
    T value;
    std::memcpy(&value, &scalars[index], sizeof value);
    return value;
  }

  template <typename T>
  void set(unsigned index, T value) {
    if constexpr (sizeof value == 8) scalars[index + 1] = static_cast<u64>(value) >> 32;
    scalars[index] = static_cast<u32>(value);
  }

  // A register, or pair of them, with one bit for each lane.
  u64 mask(unsigned index) const { return size == 64 ? get<u64>(index) : get<u32>(index); }
  unsigned first_active_lane() const { return std::countr_zero(mask(kExec)) % 64; }  // Or zero if none is.
  void set_mask(unsigned index, u64 bits) { size == 64 ? set(index, bits) : set<u32>(index, bits); }
  u64 read_mask(const Operand& operand) const { return size == 64 ? read<u64>(operand) : read<u32>(operand); }

  template <std::integral T>
  T read(const Operand& operand) const {
    if (operand.kind == Operand::Kind::scalar) return get<T>(operand.index);
    if (operand.kind == Operand::Kind::constant) [[likely]] {
      return static_cast<T>(operand.constant);
    }
    return operand && condition(operand.kind);
  }

  bool condition(Operand::Kind kind) const {
    if (kind == Operand::Kind::vcc_is_zero) return mask(kVcc) == 0;
    if (kind == Operand::Kind::exec_is_zero) return mask(kExec) == 0;
    return kind == Operand::Kind::scc && scc;
  }
};

}  // namespace hsarr::isa
