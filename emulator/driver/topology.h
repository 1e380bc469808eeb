#pragma once

#include <map>
#include <string>

#include "emulator/isa/dispatch.h"
#include "emulator/settings.h"

namespace hsarr::emulator {

constexpr std::string_view kTopologyRoot = "/sys/devices/virtual/kfd/kfd/topology/";
constexpr uint32_t kGwsResources = 64;

struct GpuModel {
  const char* marketing_name;
  uint32_t target_version;
  uint32_t device_id;
  uint32_t family;          // AMDGPU_FAMILY_*.
  uint32_t address_config;  // GB_ADDR_CONFIG, from which the runtime works out how images are tiled.
  uint32_t waves_per_simd;
  bool is_rdna;
  bool has_sram_ecc;
};

const GpuModel& gpu_model(const Settings& settings);
isa::Gpu isa_of(const Settings& settings);

// The text of each file under kTopologyRoot, by its path from there. Node 0 is the CPU, and the GPUs follow.
std::map<std::string, std::string, std::less<>> topology_files(const Settings& settings);

}  // namespace hsarr::emulator
