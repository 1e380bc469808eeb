#pragma once

// Putting into words why the work does not go on.

#include "model/trace_state.h"
#include "replay/runtime/stop.h"
#include "replay/schedule/lanes.h"

namespace hsarr::replay {

// Says what a parked operation waits for, and what would bring that about.
Message explain_gate(const Lanes& lanes, const ScheduledOperation& operation, int depth = 0);

// Names a parked operation that would decrement this signal, and says what that waits for in turn.
Message explain_wait(const Lanes& lanes, uint64_t signal, int depth = 0);

// Names the operation that was running. It makes no call, since the runtime may be stuck.
Stop stop_for(const GpuError& error, const Lanes& lanes, const TraceState& state);

}  // namespace hsarr::replay
