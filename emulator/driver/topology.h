#pragma once

#include "emulator/driver/sysfs.h"
#include "emulator/settings.h"

namespace hsarr::emulator {

constexpr uint32_t kGwsResources = 64;

std::string product_name(const Settings& settings);

// What the driver shows in /sys. Node 0 is the CPU, and the GPUs follow.
Sysfs describe_machine(const Settings& settings);

}  // namespace hsarr::emulator
