// rocFFT, through its own tests. It compiles its kernels as it runs, and the tests compare with FFTW.

#include "tests/packaged/libraries.h"

namespace hsarr::test {
namespace {

// A prime length, halves, and real data in three dimensions. Each takes seconds to compile.
const Arguments kTransforms = {
    "prime_1D/*/complex_forward_len_23_double_op_batch_1_istride_1_CI_ostride_1_CI_*",
    "pow2_1D_half/*/complex_forward_len_256_half_ip_batch_1_istride_1_CI_ostride_1_CI_*",
    "pow2_3D/*/real_forward_len_16_8_32_double_op_batch_1_istride_256_32_1_R_ostride_136_17_1_HI_*",
};

Arguments rocfft_test() {
  std::string filter = "--gtest_filter=";
  for (const std::string& transform : kTransforms) filter += transform + ":";
  return {"/usr/libexec/rocm/librocfft0-tests/rocfft-test", "--seed", "1", "--skip_runtime_fails", "0", filter};
}

TEST(FullRocFft, TransformsAreRightWhileRecordedAndReplay) {
  EXPECT_TRUE(succeeded_with(record_and_expect_match("13", "gfx90a", rocfft_test()),
                             "PASSED  ] " + std::to_string(kTransforms.size()) + " tests"));
}

}  // namespace
}  // namespace hsarr::test
