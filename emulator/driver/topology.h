#pragma once

#include "emulator/driver/sysfs.h"
#include "emulator/isa/dispatch.h"
#include "emulator/settings.h"

namespace hsarr::emulator {

constexpr uint32_t kGwsResources = 64;

struct GpuModel {
  const char* marketing_name;
  const char* chip_name;  // As the driver gives it.
  uint32_t target_version;
  uint32_t device_id;
  uint32_t family;          // AMDGPU_FAMILY_*.
  uint32_t address_config;  // GB_ADDR_CONFIG, from which the runtime works out how images are tiled.
  uint32_t waves_per_simd;
};

const GpuModel& gpu_model(const Settings& settings);
std::string product_name(const Settings& settings);
isa::Gpu isa_of(const Settings& settings);

// What the driver shows in /sys. Node 0 is the CPU, and the GPUs follow.
Sysfs describe_machine(const Settings& settings);

}  // namespace hsarr::emulator
