#pragma once

// Which kernels were released by the flags of others that were submitted later, as those of several GPUs are. The order
// of the trace cannot show that, and the order of a replay does.

#include "analysis/races/races.h"

namespace hsarr::analysis {

struct Release {
  uint64_t waiter = 0;  // An operation.
  Range flag;
};

// By the operation that stores the flag.
std::unordered_multimap<uint64_t, Release> late_releases(const SeenAccesses& seen);

}  // namespace hsarr::analysis
