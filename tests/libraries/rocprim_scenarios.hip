// rocPRIM's device-wide algorithms against the standard library's. Its scans spin on the workgroups before their own.
#include <hip/hip_runtime.h>

#include <cstring>
#include <iostream>
#include <numeric>
#include <rocprim/rocprim.hpp>

#include "tests/libraries/shared.h"

// Calls an algorithm once for the size of its workspace, and once to do the work.
#define PRIM(algorithm, ...)                                                     \
  do {                                                                           \
    size_t bytes = 0;                                                            \
    FINISH(rocprim::algorithm(nullptr, bytes, __VA_ARGS__));                     \
    FINISH(rocprim::algorithm(Shared<char>(bytes).begin(), bytes, __VA_ARGS__)); \
  } while (false)

namespace hsarr::programs {

constexpr size_t kCount = 100'003;

template <typename T>
Shared<T> random_values(unsigned end, size_t count = kCount) {
  const Shared<T> values(count);
  for (T& value : values) value = static_cast<T>(random_below(end));
  return values;
}

SCENARIO(reduce) {
  const Shared<double> values = random_values<double>(1000), sum(1);
  PRIM(reduce, values.begin(), sum.begin(), kCount);
  REQUIRE(sum[0] == std::accumulate(values.begin(), values.end(), 0.0));
}

SCENARIO(scan) {
  const Shared<long> values = random_values<long>(1 << 30), sums(kCount);
  PRIM(inclusive_scan, values.begin(), sums.begin(), kCount);
  std::partial_sum(values.begin(), values.end(), values.begin());
  REQUIRE(sums.values() == values.values());
}

SCENARIO(unique) {
  const Shared<short> values = random_values<short>(3), kept(kCount);
  const Shared<unsigned> count(1);
  PRIM(unique, values.begin(), kept.begin(), count.begin(), kCount);
  REQUIRE(kept.first(count[0]) == values.first(std::unique(values.begin(), values.end()) - values.begin()));
}

SCENARIO(histogram) {
  const Shared<float> values = random_values<float>(1000);
  const Shared<unsigned> counts(125);
  PRIM(histogram_even, values.begin(), kCount, counts.begin(), 126, 0.0F, 1000.0F);
  std::vector<unsigned> expected(125);
  for (const float value : values) ++expected[static_cast<int>(value) / 8];
  REQUIRE(counts.values() == expected);
}

SCENARIO(merge_sort) {
  const Shared<int> values = random_values<int>(1 << 20), sorted(kCount);
  PRIM(merge_sort, values.begin(), sorted.begin(), kCount);
  std::sort(values.begin(), values.end());
  REQUIRE(sorted.values() == values.values());
}

}  // namespace hsarr::programs

int main(int argc, char** argv) { return hsarr::programs::run_scenario(argc, argv); }
