#include "hsa/visible_gpus.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "base/file.h"
#include "hsa/targets.h"

namespace hsarr {

std::string processor_of_version(const char* version) {
  unsigned major = 0, minor = 0, stepping = 0;
  char first_dot = 0, second_dot = 0;
  std::istringstream text(version ? version : "");
  text >> major >> first_dot >> minor >> second_dot >> stepping;
  const bool is_version = !text.fail() && text.eof() && first_dot == '.' && second_dot == '.';
  return is_version ? fmt::format("gfx{}{:x}{:x}", major, minor, stepping) : "";
}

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
    const char* for_node = std::getenv(fmt::format("{}_{}", kGfxOverride, node).c_str());
    const std::string posed = processor_of_version(for_node ? for_node : std::getenv(kGfxOverride));
    gpus.push_back(
        {posed.empty() ? fmt::format("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100) : posed,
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

std::string with_needed_rocm(const std::string& processor) {
  const Target* target = find_target(processor);
  return target ? fmt::format("{}, which needs ROCm {} or later", processor, target->first_rocm) : processor;
}

}  // namespace hsarr
