#pragma once

// Finds uses of signals, queues and executables that are gone.

#include <string>
#include <vector>

#include "model/trace_state.h"

namespace hsarr::analysis {

// "the signal 0x..., which event 12 destroyed", or empty. `type` is a name from hsa/value_types.h.
std::string describe_if_destroyed(const TraceState& state, std::string_view type, uint64_t handle);

// A message for each destroyed handle that a call is given.
std::vector<std::string> uses_of_destroyed(const TraceState& state, schema::Call::Reader call);

}  // namespace hsarr::analysis
