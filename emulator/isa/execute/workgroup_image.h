#pragma once

// All of a workgroup's state, apart from the workgroup that runs it.

#include <span>
#include <vector>

#include "emulator/isa/clock.h"
#include "emulator/isa/registers/wave.h"

namespace hsarr::isa {

// The calls that a wave is in, the latest last.
struct CallStack {
  std::vector<u64> pcs;
  std::vector<u32> frame_pointers;  // Of the callers.
};

// In LLVM's calling convention.
constexpr u16 kStackPointer = 32, kFramePointer = 33;

struct WorkgroupImage {
  std::vector<Wave> waves;
  std::vector<CallStack> calls;  // By wave.
  unsigned threads = 0;
  unsigned vector_registers = 0, accumulators = 0;
  std::vector<u32> vectors;  // For each of those in turn, the lanes of all waves.
  std::vector<std::byte> lds, private_memory;
  u32 private_size = 0;  // For each thread.

  std::vector<bool> squads_in_lockstep;
  Clock clock;
  unsigned patience = 0;

  unsigned wave_size() const { return waves[0].size; }
  const Wave& wave_of(unsigned thread) const { return waves[thread / wave_size()]; }

  // Nothing if the kernel has no such register.
  std::optional<u32> vector(unsigned index, unsigned thread) const {
    if (index >= vector_registers && index - kFirstAccumulator >= accumulators) return std::nullopt;
    const size_t row = index < kFirstAccumulator ? index : vector_registers + index - kFirstAccumulator;
    return vectors[row * waves.size() * wave_size() + thread];
  }

  u64 size() const { return std::span(waves).size_bytes() + 4 * vectors.size() + lds.size() + private_memory.size(); }
};

}  // namespace hsarr::isa
