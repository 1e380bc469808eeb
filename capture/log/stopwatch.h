#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>

namespace hsarr::capture {

// Microseconds since it was made. No reading is less than an earlier one.
class Stopwatch {
 public:
  uint64_t now() { return read(CLOCK_MONOTONIC); }
  // Several times cheaper, and up to a tick of the kernel's timer behind.
  uint64_t roughly_now() { return read(CLOCK_MONOTONIC_COARSE); }

 private:
  static uint64_t microseconds(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return time.tv_sec * uint64_t{1'000'000} + static_cast<uint32_t>(time.tv_nsec) / 1000;
  }
  uint64_t read(clockid_t clock) { return (latest_ = std::max(latest_, microseconds(clock))) - started_; }

  uint64_t started_ = microseconds(CLOCK_MONOTONIC);
  uint64_t latest_ = started_;
};

}  // namespace hsarr::capture
