#pragma once

#include "emulator/settings.h"

namespace hsarr::emulator {

// Settles what the launcher left open, by looking at the process that the emulator finds itself in.
Settings completed_for_process(Settings settings);

}  // namespace hsarr::emulator
