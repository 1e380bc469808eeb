#pragma once

// A large buffer of host memory whose address lies somewhere in memory is compared at every launch, since any kernel
// might follow that pointer. Most kernels cannot. So once the comparisons have cost as much as a search would, all
// memory is searched for pointers. Each allocation from which no chain of them leads to such a buffer is a dead end.
// Work that is given only dead ends can neither reach the buffer nor make a way to it. Any other work ends the claim.

#include "capture/memory/host_memory.h"
#include "capture/memory/vram_reader.h"

namespace hsarr::capture {

class DeadEndSearch {
 public:
  DeadEndSearch(Allocations& allocations, HostMemory& host, Work& work, VramReader& vram)
      : allocations_(allocations), host_(host), work_(work), vram_(vram) {}

  void run_if_it_pays();  // Call before a kernel is given anything.

 private:
  uint64_t cost();
  void run();
  bool search(const Allocation& holder);

  Allocations& allocations_;
  HostMemory& host_;
  Work& work_;
  VramReader& vram_;
  uint64_t compared_at_search_ = 0;
  uint64_t compared_at_estimate_ = 0;
};

}  // namespace hsarr::capture
