#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>

#include "base/microseconds.h"

namespace hsarr::capture {

// Microseconds since it was made. No reading is less than an earlier one.
class Stopwatch {
 public:
  uint64_t now() { return read(CLOCK_MONOTONIC); }
  // Several times cheaper, and up to a tick of the kernel's timer behind.
  uint64_t roughly_now() { return read(CLOCK_MONOTONIC_COARSE); }
  uint64_t started() const { return started_; }  // On the machine's monotonic clock.

 private:
  uint64_t read(clockid_t clock) { return (latest_ = std::max(latest_, microseconds_on(clock))) - started_; }

  uint64_t started_ = microseconds_on(CLOCK_MONOTONIC);
  uint64_t latest_ = started_;
};

}  // namespace hsarr::capture
