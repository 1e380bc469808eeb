#pragma once

// Tells memory that keeps growing from what a program allocates while it starts.

#include <optional>
#include <vector>

#include "model/trace_state.h"

namespace hsarr::analysis {

// Over the second half of the dispatches.
struct Growth {
  uint64_t from_dispatch = 0;
  MemoryUse from;
  MemoryUse to;
  uint64_t bytes_per_dispatch = 0;
};

class GrowthWatch {
 public:
  void add_dispatch(MemoryUse use, bool is_new_kernel);

  std::optional<Growth> growth() const;

 private:
  // From this dispatch on, the use was never lower. So temporary buffers make no steps.
  struct Step {
    uint64_t dispatch = 0;
    bool for_new_kernel = false;  // As when a library sets itself up at its first call.
    MemoryUse use;
  };

  std::vector<Step> steps_;
  uint64_t dispatches_ = 0;
};

}  // namespace hsarr::analysis
