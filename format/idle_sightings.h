#pragma once

#include <unordered_set>

#include "format/trace_reader.h"

namespace hsarr {

// The `observe` events that order nothing. A signal handler sees each completion sooner or later, whether the program
// cares or not: HIP has one for its own books. So a handler's sighting is taken to have told the program nothing if the
// handler made no move, and the program looked at that same signal for itself, but only later. One that had looked
// before was waiting for the news, as in a loop around hipStreamQuery.
std::unordered_set<uint64_t> idle_sightings(TraceReader& trace);

}  // namespace hsarr
