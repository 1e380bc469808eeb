#pragma once

// Finds packets whose fence scopes leave a cache stale: the order of the work is right, but the bytes may not arrive.

#include "analysis/races/races.h"

namespace hsarr::analysis {

std::vector<Race> find_missing_fences(TraceReader& trace, const SeenAccesses& seen);

}  // namespace hsarr::analysis
