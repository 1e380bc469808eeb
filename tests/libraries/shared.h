#pragma once

// What the programs that check AMD's libraries have in common. It serves HIP too, so it keeps to C++17.

#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <memory>
#include <random>
#include <vector>

#include "tests/programs/scenario.h"

// HIP and its libraries all return zero for success.
#define FINISH(...) \
  require((__VA_ARGS__) == 0 && hipDeviceSynchronize() == hipSuccess, #__VA_ARGS__, __FILE__, __LINE__)

namespace hsarr::programs {

// An array that both the host and the GPU reach. Copies share it.
template <typename T>
class Shared {
 public:
  explicit Shared(size_t size) : size_(size) {
    void* memory = nullptr;
    FINISH(hipHostMalloc(&memory, (size + 1) * sizeof(T), 0));
    values_.reset(static_cast<T*>(memory), hipHostFree);
    std::fill(begin(), end(), T{});
  }
  explicit Shared(const std::vector<T>& values) : Shared(values.size()) {
    std::copy(values.begin(), values.end(), begin());
  }

  size_t size() const { return size_; }
  T* begin() const { return values_.get(); }
  T* end() const { return begin() + size_; }
  T& operator[](size_t index) const { return begin()[index]; }
  std::vector<T> first(size_t count) const { return {begin(), begin() + count}; }
  std::vector<T> values() const { return first(size_); }

 private:
  size_t size_;
  std::shared_ptr<T> values_;
};

inline unsigned random_below(unsigned end) {
  static std::mt19937 engine(1);
  return engine() % end;
}

}  // namespace hsarr::programs
