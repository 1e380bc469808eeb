#pragma once

// Which GPUs the kernel driver has, and which of them the user means to use.

#include <algorithm>
#include <string>
#include <vector>

#include "base/text.h"

namespace hsarr {

constexpr const char* kRuntimeGpuList = "ROCR_VISIBLE_DEVICES";
constexpr const char* kHipGpuLists[] = {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"};
constexpr const char* kGfxOverride = "HSA_OVERRIDE_GFX_VERSION";

// The processor that a value of kGfxOverride names, such as "gfx1030" for "10.3.0". Empty if it names none.
std::string processor_of_version(const char* version);

struct DriverGpu {
  std::string processor;  // Such as "gfx90a". It is the one that ROCr will report, if kGfxOverride is set.
  std::string uuid;
};

// Those that this user may open, in the driver's order.
std::vector<DriverGpu> driver_gpus();

// The value of the first of kHipGpuLists that is set, or null. HIP obeys it, but ROCr does not.
const char* hip_gpu_list();

// The GPUs that a list such as "2,0" or "GPU-4a5f" names, in its order; all, if it is null. As in HIP and ROCr, the
// first entry that names none ends the list.
template <typename Gpu>
std::vector<Gpu> listed_gpus(const std::vector<Gpu>& gpus, const char* list) {
  if (!list) return gpus;
  std::vector<size_t> taken;
  std::vector<Gpu> listed;
  for (const std::string_view entry : split(list, ", ")) {
    size_t index = 0;
    while (index < gpus.size() && entry != std::to_string(index) &&
           !(entry.starts_with("GPU-") && gpus[index].uuid.starts_with(entry))) {
      ++index;
    }
    if (index == gpus.size()) break;
    if (std::ranges::count(taken, index) != 0) continue;
    taken.push_back(index);
    listed.push_back(gpus[index]);
  }
  return listed;
}

// The processors of the driver's GPUs that both lists leave to the user.
std::vector<std::string> visible_processors();

// "gfx950, which needs ROCm 6.4 or later", or just the name if hsarr does not know it either.
std::string with_needed_rocm(const std::string& processor);

}  // namespace hsarr
