#pragma once

// A workgroup's registers and memories, and the order in which its waves run.

#include <vector>

#include "emulator/isa/clock.h"
#include "emulator/isa/execute/code.h"
#include "emulator/isa/execute/gang.h"
#include "emulator/isa/execute/kernel.h"
#include "emulator/isa/execute/observer.h"
#include "emulator/isa/execute/thread_ids.h"
#include "emulator/isa/execute/turn.h"
#include "emulator/isa/execute/wait_detector.h"
#include "emulator/isa/noise.h"

namespace hsarr::isa {

class Workgroup {
 public:
  enum class Progress : u8 { running, waiting, finished };

  // Storage is reused, since most workgroups live for less time than it takes to allocate.
  void start(const Kernel& kernel, u64 index);

  // Runs for one turn. A fault goes to the turn's findings.
  Progress run(Turn& turn, MemoryView& memory, CodeCache& code);

  // For a workgroup that has just been started.
  void restore(const WorkgroupImage& image);
  void lend_to(Observer* observer);  // In place of the launch's. It may be null.
  WorkgroupImage save();

  const Kernel& kernel() const { return *kernel_; }
  u64 index() const { return index_; }
  const std::array<u32, 3>& id() const { return id_; }
  unsigned threads() const { return thread_ids_.count(); }
  unsigned waves() const { return align_up(threads(), kernel_->first_wave.size) / kernel_->first_wave.size; }
  std::span<std::byte> lds() { return lds_; }
  std::span<std::byte> private_memory(unsigned thread) {
    return {private_.data() + size_t{thread} * kernel_->private_size, kernel_->private_size};
  }

  std::span<Squad> squads() { return std::span(squads_).first(squad_count_); }
  Clock& clock() { return clock_; }
  const Observers& observers() const { return observers_; }
  const Instruction& current() const { return *current_; }  // While a step executes.

  struct BarrierState {
    u32 members = 0, signalled = 0;  // Waves that have not ended, and those of them that have come to the barrier.
  };
  BarrierState barrier_state() const;

  void list_waves(std::vector<WaveState>& states, MemoryView& memory) const;

 private:
  void stir(Noise noise);
  Gang gang_at(Squad& squad, size_t first_wave);
  bool run_gang(Gang& gang, CodeCache& code);
  void run_block_slowly(const Block& block, Gang& gang);
  void run_altered_step(const Instruction& plain, Gang& gang);
  void run_step_slowly(const Instruction& step, const Dataflow* flow, Gang& gang);
  bool has_wave_within_barrier();
  bool release_barrier(Turn& turn);
  Stop stop_for(const Fault& fault, Gang& gang) const;

  const Kernel* kernel_ = nullptr;
  u64 index_ = 0;
  std::array<u32, 3> id_{};
  std::vector<Squad> squads_;  // Never shrinks.
  unsigned squad_count_ = 0;
  std::vector<std::byte> lds_, private_;
  Clock clock_;
  unsigned patience_ = 0;  // How many idle polls end a gang's slice.
  const Instruction* current_ = nullptr;
  Observers observers_;
  ThreadIds thread_ids_;
  bool minds_inexact_ = false;  // Such steps are changed or observed.
  // The order in which squads run, and the waves of each. Only chaos changes it, and each wave then runs by itself.
  std::array<u8, kMostThreads / kRowLanes> squad_order_{};
  std::array<u8, kRowLanes / kChunk> wave_order_{};
};

}  // namespace hsarr::isa
