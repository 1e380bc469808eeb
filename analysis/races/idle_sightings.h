#pragma once

#include <unordered_set>

#include "format/trace_reader.h"

namespace hsarr::analysis {

// The `observe` events that order nothing. A signal handler sees each completion sooner or later, whether the program
// cares or not: HIP has one for its own books. So a handler's sighting is taken to have told the program nothing if the
// handler made no move, and the program later looked at that same signal for itself.
std::unordered_set<uint64_t> idle_sightings(TraceReader& trace);

}  // namespace hsarr::analysis
