#pragma once

// What a dispatch read, wrote and ran.

#include <mutex>

#include "emulator/isa/launch.h"

namespace hsarr::isa {

// Sorted, merged ranges of global memory. Atomics include the coherent (glc, sc1) loads and stores that the compiler
// emits for atomic and volatile accesses.
struct Accesses {
  std::vector<AddressRange> reads, writes, atomic_reads, atomic_writes;
  bool fenced = false;  // Some wave wrote back or invalidated the caches, as a fence beyond its workgroup does.
  std::vector<Inexact> inexact;  // Those that ran, each once, by name.
};
HSARR_FIELDS(Accesses, reads, writes, atomic_reads, atomic_writes, fenced, inexact);

class AccessLog {
 public:
  Observation observation();  // For a launch that this outlives.
  Accesses accesses() const;  // While that does not run.

  void add(Accesses& more);  // On any thread. It leaves `more` empty.

 private:
  std::mutex mutex_;
  Accesses total_;
};

}  // namespace hsarr::isa
