#pragma once

#include <cstdint>
#include <ctime>

namespace hsarr {

inline uint64_t microseconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * uint64_t{1'000'000} + static_cast<uint32_t>(time.tv_nsec) / 1000;
}

}  // namespace hsarr
