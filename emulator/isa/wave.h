#pragma once

// The state that instructions work on.

#include <array>
#include <cstring>
#include <span>

#include "emulator/isa/instruction.h"

namespace hsarr::isa {

class Memory;
class NanTracker;
class Turn;
class Workgroup;

// A vector register is a row of lanes that runs across neighbouring waves, so that one loop serves them all.
constexpr unsigned kRowLanes = 256;
// The padding keeps consecutive rows out of each other's cache sets.
constexpr unsigned kRowStride = kRowLanes + 16;
// Loops over lanes go in chunks of the smallest wave.
constexpr unsigned kChunk = 32;

// One bit for each lane of a row.
using LaneMask = std::array<u32, kRowLanes / kChunk>;

template <unsigned Count>
struct alignas(64) Rows {
  std::array<u32, Count * kRowStride> lanes;
  u32* operator[](unsigned row) { return lanes.data() + row * kRowStride; }
  const u32* operator[](unsigned row) const { return lanes.data() + row * kRowStride; }
};

// Thrown to end the dispatch at the current instruction.
struct Fault {
  static constexpr unsigned kFirstActive = ~0U;
  Stop::Kind kind;
  unsigned thread = kFirstActive;  // In the workgroup.
  u64 address = 0;
  bool is_write = false;
  u32 trap_id = 0;
};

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
  bool operator==(const Mode&) const = default;
};

struct Wave {
  enum class State : u8 { running, at_barrier, ended };

  u64 pc = 0;
  Mode mode;
  State state = State::running;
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

  template <std::integral T>
  T read(const Operand& operand) const {
    if (operand.kind == Operand::Kind::scalar) return get<T>(operand.index);
    if (operand.kind == Operand::Kind::constant) [[likely]] {
      return static_cast<T>(operand.constant);
    }
    return operand && condition(operand.kind);
  }

  bool condition(Operand::Kind kind) const;
};

// Neighbouring waves of a workgroup that are at the same instruction, and so execute it together.
struct Gang {
  std::span<Wave> waves;
  u32* vectors = nullptr;  // The gang's first lane of v0.
  unsigned lanes = 0;
  unsigned wave_size = 64;
  unsigned first_thread = 0;  // In the workgroup.
  Mode mode;
  LaneMask active{};  // A copy of EXEC.
  bool all_active = false;

  Workgroup* group = nullptr;
  Turn* turn = nullptr;
  Memory* memory = nullptr;
  NanTracker* nans = nullptr;  // Null unless they are tracked.

  u32* row(unsigned index) const { return vectors + index * kRowStride; }
  u32* row(const Operand& operand) const { return row(operand.index); }
  Wave& wave_of(unsigned lane) const { return waves[lane >> std::countr_zero(wave_size)]; }
  bool is_active(unsigned lane) const { return field(active[lane / kChunk], lane % kChunk); }

  // One lane's value of any 32-bit operand, or of its `dword`th register.
  u32 read(const Operand& operand, unsigned lane, unsigned dword = 0) const;

  template <typename Visit>
  void for_each_active_lane(Visit visit) const {
    for (unsigned first = 0; first < lanes; first += kChunk) {
      for (u32 rest = active[first / kChunk]; rest != 0; rest &= rest - 1) visit(first + std::countr_zero(rest));
    }
  }

  void read_mask(const Operand& operand, LaneMask& mask) const;
  void write_mask(unsigned index, const LaneMask& mask) const;
  void copy_exec();
  Gang only_wave(unsigned index) const;

  template <typename T>
  bool agrees_on(const Operand& operand) const {
    if (operand.kind == Operand::Kind::none || operand.kind == Operand::Kind::constant) return true;
    const T first = waves[0].read<T>(operand);
    for (const Wave& wave : waves.subspan(1)) {
      if (wave.read<T>(operand) != first) return false;
    }
    return true;
  }

  // Visits the whole gang if its waves have the same value in a pair of scalar registers, or else each wave.
  template <typename Visit>
  void for_each_part_that_agrees_on(const Operand& operand, Visit visit) const {
    if (agrees_on<u64>(operand)) return visit(*this);
    for (unsigned i = 0; i < waves.size(); ++i) visit(only_wave(i));
  }
};

}  // namespace hsarr::isa
