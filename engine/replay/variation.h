#pragma once

// A GPU differs from the emulator, and from itself, in last bits and in the order of its waves. So unless a trace and
// its replay both come from the plain emulator, not every difference between them is a failure.

#include "engine/launch/device.h"
#include "replay/request.h"

namespace hsarr::engine {

// Replays again on the emulator, if that can change the verdict. A divergence that such variation explains becomes
// `unsupported`, and a memory fault that another wave would have made on the recorded page becomes the recorded one.
void allow_for_variation(const replay::Request& request, const DeviceOptions& options, replay::Result& whole);

}  // namespace hsarr::engine
