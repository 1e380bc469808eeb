#pragma once

#include <vector>

#include "emulator/driver/kfd.h"
#include "emulator/queues/queue.h"

namespace hsarr::emulator {

using Gpus = std::vector<Gpu>;

inline Gpu& gpu_with_id(Gpus& gpus, uint32_t gpu_id) {
  refuse_unless(gpu_id - kFirstGpuId < gpus.size());
  return gpus[gpu_id - kFirstGpuId];
}

}  // namespace hsarr::emulator
