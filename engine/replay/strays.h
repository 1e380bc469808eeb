#pragma once

// Of a large pinned buffer, the recorder may compare only the slices near a launch's pointers. A kernel that strays
// from those may find bytes that the trace has too late, or not at all. The emulator shows whether one did.

#include "engine/replay/runner.h"

namespace hsarr::engine {

// Whether a kernel that strayed could be the cause of the failure.
bool may_have_strayed(const replay::Result& result);

// Replays on the emulator, and gives the ways to put late finds in their place, the likelier first.
std::vector<std::vector<replay::LateFind>> places_for_late_finds(const ReplayRunner& emulator,
                                                                 const replay::Request& request);

// Turns a failure into `unsupported`, unless the emulator shows that no kernel strayed or that it did no harm.
void allow_for_strays(const ReplayRunner& runner, const replay::Request& request, replay::Result& result);

}  // namespace hsarr::engine
