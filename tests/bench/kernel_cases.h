#pragma once

// The kernels of emulator_kernels.cl, each with its input and with a vectorised loop that does the same on the host.

#include <array>
#include <cstdint>
#include <ctime>
#include <span>
#include <string>
#include <vector>

namespace hsarr::test {

// Aligned, as GPU memory is.
class Words {
 public:
  explicit Words(size_t count) : lines_((count + 63) / 64), count_(count) {}
  std::span<uint32_t> all() { return {lines_.front().words.data(), count_}; }

 private:
  struct alignas(256) Line {
    std::array<uint32_t, 64> words{};
  };
  std::vector<Line> lines_;
  size_t count_;
};

struct KernelCase {
  std::string name, kernel;
  std::array<uint32_t, 3> grid, workgroup;
  uint32_t argument = 0;
  size_t outputs = 0;  // Words.
  Words (*input)() = nullptr;
  void (*native)(uint32_t* out, const uint32_t* in) = nullptr;
  bool is_portable = true;
  bool is_exact = true;  // Otherwise its results are floats that may differ in their last bits.

  void require_equal(std::span<const uint32_t> results, std::span<const uint32_t> expected) const;
};

std::vector<KernelCase> kernel_cases();

double seconds_of(clockid_t clock, const auto& work) {
  timespec start{}, end{};
  clock_gettime(clock, &start);
  work();
  clock_gettime(clock, &end);
  return static_cast<double>(end.tv_sec - start.tv_sec) + 1e-9 * static_cast<double>(end.tv_nsec - start.tv_nsec);
}

}  // namespace hsarr::test
