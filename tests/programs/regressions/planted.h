#pragma once

// The wrapper in broken_runtime.cpp misbehaves only for `subject chain WORDS` with one of these sizes, so one corpus
// can hold a trace for each regression beside healthy ones.

#include <cstdint>

namespace hsarr::planted {

enum Words : uint32_t {
  kHealthy = 1024,
  kShortUpload = 1088,    // The copy to the GPU drops its last 8 bytes.
  kShortDownload = 1152,  // The copy back does.
  kLostSignal = 1216,     // The copy to the GPU never signals its completion.
  kDeadGpu = 1280,        // Nor here, and HSA never starts again while the file named by DEAD_GPU_FILE exists.
  kChangedStatus = 1344,  // Setting the queue's CU mask fails.
  kSlowKernel = 1408,     // The second dispatch runs many times over.
  kWrongKernel = 1472,    // The second dispatch leaves out its last work-item.
};

}  // namespace hsarr::planted
