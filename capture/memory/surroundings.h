#pragma once

#include <chrono>

#include "capture/memory/allocations.h"

namespace hsarr::capture {

// What the tracking of host memory asks of the process and the clock.
class Surroundings {
 public:
  virtual ~Surroundings() = default;

  virtual std::chrono::duration<double> time() = 0;
  // Two equal readings other than 0 mean that no thread of the program has run in between.
  virtual uint64_t host_activity() = 0;
  // Whether something other than those threads and the GPU may write there.
  virtual bool may_outsiders_write(const Allocation& allocation, uint64_t address) = 0;
};

}  // namespace hsarr::capture
