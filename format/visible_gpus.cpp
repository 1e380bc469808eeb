#include "format/visible_gpus.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <map>

#include "format/file.h"

namespace hsarr {

std::vector<DriverGpu> driver_gpus() {
  if (!File(open("/dev/kfd", O_RDWR | O_CLOEXEC))) return {};
  std::vector<DriverGpu> gpus;
  for (int node = 0;; ++node) {
    std::ifstream file(fmt::format("/sys/devices/virtual/kfd/kfd/topology/nodes/{}/properties", node));
    if (!file) return gpus;
    std::map<std::string, uint64_t> properties;
    for (std::string key; file >> key;) file >> properties[key];
    const uint64_t version = properties["gfx_target_version"];
    if (version == 0) continue;
    gpus.push_back({fmt::format("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100),
                    fmt::format("GPU-{:016x}", properties["unique_id"])});
  }
}

const char* hip_gpu_list() {
  for (const char* variable : kHipGpuLists) {
    if (const char* list = std::getenv(variable)) return list;
  }
  return nullptr;
}

std::vector<std::string> visible_processors() {
  std::vector<std::string> processors;
  for (const DriverGpu& gpu : listed_gpus(listed_gpus(driver_gpus(), std::getenv(kRuntimeGpuList)), hip_gpu_list())) {
    processors.push_back(gpu.processor);
  }
  return processors;
}

}  // namespace hsarr
