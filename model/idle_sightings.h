#pragma once

#include <unordered_set>

#include "format/trace_reader.h"

namespace hsarr {

// The `observe` events that order nothing, by number.
//
// A signal handler may tell the program what it saw, in ways that no trace shows, so its sighting counts as order. The
// exception is the handler that HIP sets on a recorded event, only to note the time: asked about that event, HIP looks
// at the signal itself. So a run of a handler is idle if the program is HIP's, the handler reads the time of its own
// signal and makes no move, and the program looks at that signal too, but only later. One that had looked before was
// waiting for the news, as in a loop around hipStreamQuery.
std::unordered_set<uint64_t> idle_sightings(TraceReader& trace);

}  // namespace hsarr
