#pragma once

#include "replay/runtime/signals.h"
#include "replay/schedule/operation.h"

namespace hsarr::replay {

// Handles that do not exist are left out: what the GPU made of freed memory cannot be brought back.
ScheduledOperation packet_operation(Context& context, const Signals& signals, Event event);
ScheduledOperation copy_operation(Context& context, const Signals& signals, Event event);

}  // namespace hsarr::replay
