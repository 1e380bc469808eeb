#pragma once

// A workgroup's registers and memories, and the order in which its waves run.

#include <cstdlib>
#include <memory>
#include <vector>

#include "emulator/isa/code.h"
#include "emulator/isa/kernel.h"
#include "emulator/isa/nans.h"
#include "emulator/isa/turn.h"

namespace hsarr::isa {

class Workgroup {
 public:
  enum class Progress : u8 { running, waiting, finished };

  // Storage is reused, since most workgroups live for less time than it takes to allocate.
  void start(const Kernel& kernel, u64 index);

  // Runs for one turn. A fault goes to the turn's findings.
  Progress run(Turn& turn, Memory& memory, CodeCache& code);

  const Kernel& kernel() const { return *kernel_; }
  const std::array<u32, 3>& id() const { return id_; }
  std::span<std::byte> lds() { return lds_; }
  std::span<std::byte> private_memory(unsigned thread) {
    return {private_.data() + size_t{thread} * kernel_->private_size, kernel_->private_size};
  }

  // Stands in for time, so that clocks read the same in every run.
  u64 instructions_executed() const { return executed_; }
  void sleep_for(u64 instructions) { executed_ += instructions; }

  void list_waves(std::vector<WaveState>& states, Memory& memory) const;

 private:
  // Only the registers that a kernel declares are cleared for it, but the others never show it anything of the host's.
  class RegisterFile {
   public:
    u32* operator[](unsigned index) const { return first_ + index * kRowStride; }
    void allocate();

   private:
    std::unique_ptr<void, void (*)(void*)> storage_{nullptr, std::free};
    u32* first_ = nullptr;
  };

  void start_waves(unsigned threads);
  void start_vectors(const std::array<u32, 3>& size);
  void number_threads(const std::array<u32, 3>& size);
  Gang gang_at(size_t first_wave);
  bool run_gang(Gang& gang, CodeCache& code);
  void run_block_slowly(const Block& block, Gang& gang);
  bool release_barrier();
  Stop stop_for(const Fault& fault, const Gang& gang) const;

  const Kernel* kernel_ = nullptr;
  std::array<u32, 3> id_{};
  std::vector<Wave> waves_;
  std::array<RegisterFile, kMostThreads / kRowLanes> files_;
  std::vector<std::byte> lds_, private_;
  u64 executed_ = 0;
  unsigned patience_ = 0;  // How many idle polls end a gang's slice.
  const Instruction* current_ = nullptr;
  NanTracker nans_;

  std::array<u32, 3> numbered_size_{};
  std::array<u32, kMostThreads> thread_ids_{};  // x, y and z in ten bits each.
};

}  // namespace hsarr::isa
