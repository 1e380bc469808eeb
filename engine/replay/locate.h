#pragma once

// A difference shows where the host looked, which may be long after the operation that made it. This finds that one.

#include "engine/launch/device.h"
#include "replay/request.h"

namespace hsarr::engine {

// If `result` is a divergence, changes its failure to the first copy that does not deliver its source, or the first
// dispatch that gives other outputs for equal inputs. What the outputs should be comes from the trace's checkpoints,
// or else from a replay on the good side: without request.code_object, and under `good_runtime` if there is one.
void locate_divergence(const replay::Request& request, const DeviceOptions& options,
                       const std::filesystem::path& good_runtime, replay::Result& result);

}  // namespace hsarr::engine
