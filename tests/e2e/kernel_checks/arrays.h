#pragma once

#include <hip/hip_runtime.h>

#include <vector>

#include "tests/programs/scenario.h"

namespace hsarr::programs {

template <typename T>
T* unwritten(size_t count) {
  T* device = nullptr;
  REQUIRE(hipMalloc(&device, count * sizeof(T)) == hipSuccess);
  return device;
}

template <typename T>
T* uploaded(const std::vector<T>& values, size_t room = 0) {
  T* device = unwritten<T>(room != 0 ? room : values.size());
  REQUIRE(hipMemcpy(device, values.data(), values.size() * sizeof(T), hipMemcpyHostToDevice) == hipSuccess);
  return device;
}

template <typename T>
T* filled(size_t count, T value = {}) {
  return uploaded(std::vector<T>(count, value));
}

template <typename T>
std::vector<T> downloaded(const T* device, size_t count) {
  std::vector<T> values(count);
  REQUIRE(hipMemcpy(values.data(), device, count * sizeof(T), hipMemcpyDeviceToHost) == hipSuccess);
  return values;
}

}  // namespace hsarr::programs
