#pragma once

#include "format/trace_state.h"

namespace hsarr::analysis {

// Calls visit(event) for each readable event. Whatever stops the walk early is left in trace.damage().
template <typename Visit>
void walk(TraceReader& trace, Visit visit) {
  for (const Event event : trace.events()) visit(event);
}

// The same, while `state` is as it was just before the event.
template <typename Visit>
void walk(TraceReader& trace, TraceState& state, Visit visit) {
  walk(trace, [&](Event event) {
    visit(event);
    state.apply(event);
  });
}

}  // namespace hsarr::analysis
