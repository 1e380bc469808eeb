#pragma once

// Bringing memory back at its recorded address.
//
// Pointers hide in kernargs, in buffers and in descriptors, so they cannot all be found and patched. ROCr has no call
// that places an allocation or a code object, but its driver library takes every address from one anonymous mmap. So
// the replayer reserves the recorded ranges before the runtime starts, defines mmap and munmap itself, and answers
// that one call with the address that it wants.

#include "base/range.h"

namespace hsarr::replay {

// Call once, before the runtime starts. False if something of this process is in the way.
bool reserve_addresses(const RangeSet& addresses);

// While it lives, the next address space that this thread takes for `range.size()` bytes is at `range.begin`.
// The range's pages are then taken until they are unmapped.
class Placement {
 public:
  explicit Placement(Range range);  // Throws Error unless they are reserved, and none is taken.
  Placement(const Placement&) = delete;
  ~Placement();
};

}  // namespace hsarr::replay
