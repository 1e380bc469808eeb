// The kernels of gemm.cl against plain loops. Every format holds their inputs exactly, so every bit must be right.

#include <cmath>
#include <random>

#include "tests/differential/loaded_code.h"

namespace hsarr::differential {
namespace {

TEST(Gemm, IsExactOnTheMatrixFormsOfGfx950) {
  constexpr size_t kSize = 48, kDepth = 256, kTiles = 9;
  std::minstd_rand random(1);
  std::vector<float> a(kSize * kDepth), b = a, expected(kSize * kSize);
  for (size_t i = 0; i < a.size(); ++i) {
    const float nibble = std::array{-6.F, -1.5F, 0.F, 0.5F, 1.F, 3.F, 4.F}.at(random() % 7);
    a[i] = std::ldexp(nibble, static_cast<int>(i / 32 % 5) - 2);
    b[i] = static_cast<float>(random() % 17) - 8;
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    for (size_t k = 0; k < kDepth; ++k) expected[i] += a[i / kSize * kDepth + k] * b[k * kSize + i % kSize];
  }

  LoadedCode code(Processor::gfx950, test::built("tests/differential/gemm.gfx950.co"));
  for (const char* kernel : {"in_halves", "in_scaled_nibbles"}) {
    std::vector<float> c(expected.size());
    test::Machine machine;
    code.run(machine, kernel, {machine.map(c), machine.map(a), machine.map(b)}, 64 * kTiles, 64);
    EXPECT_EQ(c, expected) << kernel;
  }
}

}  // namespace
}  // namespace hsarr::differential
