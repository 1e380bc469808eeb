#pragma once

// Making up for stores of the host's that the recorder missed, or found only together with a kernel's results. Each
// assumption is tried in a replay of its own, and kept if that gets further.

#include "engine/replay/runner.h"

namespace hsarr::engine {

// Nothing if no assumption improves on `result`, which the request gave.
std::optional<replay::Mendings> find_mendings(const ReplayRunner& runner, const replay::Request& request,
                                              const replay::Result& result);

}  // namespace hsarr::engine
