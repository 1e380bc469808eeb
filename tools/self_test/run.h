#pragma once

// Running hsarr's own small HSA program, to see whether a device works.

#include "tools/launch/device.h"

namespace hsarr::tools {

Exit run_self_test(const Device& device, const Environment& environment, Seconds timeout);

// Why a child failed, in its own last words if it had any. Empty if it did not.
std::string trouble_of(const Exit& exit);

}  // namespace hsarr::tools
