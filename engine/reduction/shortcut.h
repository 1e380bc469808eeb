#pragma once

// Reaching a recorded fault without the slow work before it.

#include "engine/replay/runner.h"

namespace hsarr::engine {

struct Shortcut {
  RangeSet left_out;  // As in a request. Empty if there is no shortcut.
  uint64_t replays = 0;
};

// Starts from the dispatches that had not finished, with the inputs that they are given, and adds other uploads and
// earlier dispatches until the fault is back.
Shortcut find_shortcut(const ReplayRunner& runner, replay::Request request);

}  // namespace hsarr::engine
