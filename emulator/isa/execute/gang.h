#pragma once

// What an instruction works on.

#include <span>

#include "emulator/isa/registers/vector_file.h"
#include "emulator/isa/registers/wave.h"

namespace hsarr::isa {

struct Kernel;
class Ledger;
class MemoryView;
class Observers;
class Turn;
class Workgroup;

// The waves of a workgroup that share one set of rows.
struct Squad {
  std::array<Wave, kRowLanes / kChunk> waves;
  unsigned wave_count = 0;
  // Shorthand for waves that differ only in their vector registers: the first stands for all.
  bool in_lockstep = false;
  VectorFile vectors;

  std::span<Wave> distinct_waves() { return std::span(waves).first(in_lockstep ? 1 : wave_count); }
  void leave_lockstep();
};

// One wave of a gang, for those who only look.
struct WaveView {
  const Wave& state;
  unsigned number;      // In the workgroup.
  unsigned first_lane;  // In the gang.
  u64 active;           // EXEC.
  const u32* vectors;

  const u32* row(unsigned index) const { return vectors + index * kRowStride; }
  unsigned thread(unsigned lane) const { return number * state.size + lane; }
  u64 all_lanes() const { return low_bits(state.size); }
};

template <typename Visit>
void for_each_lane(u64 lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(static_cast<unsigned>(std::countr_zero(lanes)));
}

// Neighbouring waves of a squad that are at the same instruction, and so execute it together.
struct Gang {
  Squad* squad = nullptr;
  std::span<Wave> waves;   // Just one in lockstep.
  u32* vectors = nullptr;  // The gang's first lane of v0.
  unsigned lanes = 0;
  unsigned wave_size = 64;
  unsigned first_thread = 0;  // In the workgroup.
  Mode mode;
  LaneMask active{};  // A copy of EXEC.
  bool all_active = false;
  bool may_use_shorthand = false;  // Only a whole squad may.

  const Kernel* running = nullptr;
  std::span<std::byte> lds;    // Of the first wave's workgroup.
  u32 lds_pitch = 0;           // From one wave's to the next, in a convoy.
  Workgroup* group = nullptr;  // Null in a convoy.
  Turn* turn = nullptr;
  MemoryView* memory = nullptr;
  const Observers* observers = nullptr;  // Null if there are none.
  Ledger* ledger = nullptr;              // Null outside a convoy.

  const Kernel& kernel() const { return *running; }
  Processor gpu() const;
  VectorFile& file() const { return squad->vectors; }
  u32* row(unsigned index) const { return vectors + index * kRowStride; }
  u32* row(const Operand& operand) const { return row(operand.index); }
  Wave& wave_of(unsigned lane) const { return waves[squad->in_lockstep ? 0 : lane >> std::countr_zero(wave_size)]; }
  bool is_active(unsigned lane) const { return field(active[lane / kChunk], lane % kChunk); }
  // Whether an instruction replaces all that its result's rows held.
  bool writes_whole_rows() const { return all_active && may_use_shorthand; }

  // One lane's value of any 32-bit operand, or of its `dword`th register.
  u32 read(const Operand& operand, unsigned lane, unsigned dword = 0) const;

  template <typename Visit>
  void for_each_active_lane(Visit visit) const {
    for (unsigned first = 0; first < lanes; first += kChunk) {
      for (u32 rest = active[first / kChunk]; rest != 0; rest &= rest - 1) visit(first + std::countr_zero(rest));
    }
  }

  WaveView view_of(unsigned lane) const {
    const unsigned first = lane & -wave_size;
    const Wave& wave = wave_of(first);
    return {wave, (first_thread + first) >> std::countr_zero(wave_size), first, wave.mask(kExec), vectors + first};
  }

  template <typename Visit>
  void for_each_wave(Visit visit) const {
    for (unsigned first = 0; first < lanes; first += wave_size) visit(view_of(first));
  }

  void read_mask(const Operand& operand, LaneMask& mask) const;
  void write_mask(unsigned index, const LaneMask& mask);
  void write_scalar(unsigned index, const LaneMask& by_wave);
  void copy_exec();
  Gang only_wave(unsigned index) const;

  // Brings every wave and row up to date, and lets the caller change any.
  void drop_shorthand();
  void number_waves();  // Sets kWaveNumber. Few kernels read it, and waves that have it are not in lockstep.

  template <typename T>
  bool agrees_on(const Operand& operand) const {
    if (waves.size() == 1 || operand.kind == Operand::Kind::none || operand.kind == Operand::Kind::constant)
      return true;
    const T first = waves[0].read<T>(operand);
    for (const Wave& wave : waves.subspan(1)) {
      if (wave.read<T>(operand) != first) return false;
    }
    return true;
  }

  // A scalar operand across the lanes, which may be none().
  [[gnu::always_inline]] Pattern pattern_of(const Operand& operand) const {
    return agrees_on<u32>(operand) ? Pattern::uniform(waves[0].read<u32>(operand)) : pattern_by_wave(operand);
  }
  // The same for the low word of a pair, if the waves agree on the high one.
  Pattern pattern_of_pair(const Operand& operand) const {
    if (agrees_on<u64>(operand)) return Pattern::uniform(waves[0].read<u32>(operand));
    const Operand high{.kind = operand.kind, .index = static_cast<u16>(operand.index + 1)};
    return agrees_on<u32>(high) ? pattern_by_wave(operand) : Pattern::none();
  }

  // Visits the whole gang if its waves have the same value in a pair of scalar registers, or else each wave.
  template <typename Visit>
  void for_each_part_that_agrees_on(const Operand& operand, Visit visit) const {
    if (agrees_on<u64>(operand)) return visit(*this);
    for (unsigned i = 0; i < waves.size(); ++i) visit(only_wave(i));
  }

 private:
  Pattern pattern_by_wave(const Operand& operand) const;
  void leave_lockstep();
};

}  // namespace hsarr::isa
