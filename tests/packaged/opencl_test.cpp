// ROCm's OpenCL, through CLBlast's tests. They compile their kernels as they run, and compare with a BLAS on the CPU.

#include "tests/packaged/libraries.h"

namespace hsarr::test {
namespace {

// A precision that does not compile is only skipped, so each is counted.
void expect_passes(const RunResult& result, size_t precisions) {
  const std::string all_passed = "100.0%.*: 36 passed / 0 skipped / 0 failed";
  std::string pattern;
  for (size_t i = 0; i < precisions; ++i) pattern += all_passed + ".*";
  EXPECT_TRUE(succeeded_with(result, pattern));
}

TEST(FullOpenCl, DotProductsAreRightWhileRecordedAndReplay) {
  expect_passes(record_and_expect_match("13", "gfx90a", {"clblast_test_xdot"}), 3);
}

TEST(FullOpenCl, DotProductsAreRightOnRdna) {
  expect_passes(emulate_in_debian("13", "gfx1100", {"clblast_test_xdot"}), 3);
}

}  // namespace
}  // namespace hsarr::test
