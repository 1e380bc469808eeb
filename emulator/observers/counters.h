#pragma once

// The counters of a wave's unfinished memory instructions, which s_waitcnt and its successors wait on.

#include <optional>

#include "emulator/isa/execute/observer.h"

namespace hsarr::isa {

constexpr unsigned kMostVectorCount = 63;  // A wave whose counter is full issues nothing more that it would count.
constexpr unsigned most_local_count(Processor gpu) { return is_rdna(gpu) ? 63 : 15; }

// How many instructions a wait leaves unfinished at most. gfx9 counts vector loads and stores together.
struct WaitCounts {
  std::optional<unsigned> vector_loads, vector_stores;
  std::optional<unsigned> local;  // LDS, and until gfx12 scalar memory too.
  bool ends_scalar_loads = false;
  std::optional<unsigned> samples;  // Only gfx12 counts them apart from the other loads.
};

WaitCounts counts_of(const Instruction& wait);

inline bool is_vector_memory(const Step& step) {
  return step.in.format >= Format::flat && step.in.format <= Format::mimg;
}
// Whether a vector memory instruction is counted with the loads, or with the stores.
bool counts_as_load(const Step& step);
bool counts_as_store(const Step& step);
bool counts_as_sample(const Step& step);

}  // namespace hsarr::isa
