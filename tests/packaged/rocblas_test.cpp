// rocBLAS, whose GEMM kernels are written in assembly.

#include "tests/packaged/libraries.h"

namespace hsarr::test {
namespace {

const std::string kRocBlas5 = "librocblas.so.0", kRocBlas6 = "librocblas.so.4";

Arguments exact_gemms(const std::string& library, unsigned other_kernels, const Arguments& types = {}) {
  return Arguments{built("tests/packaged/exact_gemms"), library, std::to_string(other_kernels)} + types;
}

RunResult exact_gemms_on(const std::string& release, const std::string& gpu, const Arguments& command) {
  return emulate_in_debian(release, gpu,
                           gpu.starts_with("gfx11") ? Arguments{"env", "GEMMS_ON_GFX11=1"} + command : command);
}

using FullExactGemms = testing::TestWithParam<std::string>;
using NewestExactGemms = testing::TestWithParam<std::string>;

TEST_P(FullExactGemms, ComeFromTheBestKernels) {
  EXPECT_TRUE(succeeded_with(exact_gemms_on("13", GetParam(), exact_gemms(kRocBlas5, 0)), "^252 of 252 GEMMs"));
}

TEST_P(NewestExactGemms, ComeFromTheBestKernelsAndFromOthers) {
  const RunResult result = exact_gemms_on("testing", GetParam(), exact_gemms(kRocBlas6, 3));
  EXPECT_TRUE(succeeded_with(result, "^([5-9]|10)[0-9][0-9] of [0-9]+ GEMMs"));
}

INSTANTIATE_TEST_SUITE_P(, FullExactGemms, kDebianGpus, name_of_gpu);
INSTANTIATE_TEST_SUITE_P(, NewestExactGemms, kDebianGpus, name_of_gpu);

// Debian 13's rocBLAS loads all of a GPU's kernels at once, and gfx900 has the fewest.
TEST(FullRocBlas, GemmsAreExactWhileRecordedAndReplay) {
  const Arguments command = exact_gemms(kRocBlas5, 0, {"f16_f32", "f64"});
  EXPECT_TRUE(succeeded_with(record_and_expect_match("13", "gfx900", command), "^48 of 48 GEMMs"));
}

TEST(FullRocBlas, PassesASampleOfItsOwnTests) {
  const TemporaryDirectory folder;
  const std::string all = HSARR_CACHE_DIR "/debian-13/usr/share/rocblas/2.47.0/test/rocblas_gtest.data";
  const std::string sample = folder / "sample.data";
  const RunResult sampled = run({source("tests/packaged/sample_rocblas_tests.py"), all, sample});
  ASSERT_EQ(sampled.status, 0) << sampled;
  const RunResult result = emulate_in_debian(
      "13", "gfx906",
      {"/usr/libexec/rocm/librocblas0-tests/rocblas-test", "--data", sample, "--gtest_filter=-*auxiliary*"});
  EXPECT_TRUE(succeeded_with(result, "PASSED  ] [6-9][0-9][0-9] tests"));
}

TEST(NewestRocBlas, GemmsAreExactWhileRecordedAndReplay) {
  const Arguments command = exact_gemms(kRocBlas6, 0, {"f16_f32", "f64"});
  EXPECT_TRUE(succeeded_with(record_and_expect_match("testing", "gfx90a", command), "^48 of 48 GEMMs"));
}

}  // namespace
}  // namespace hsarr::test
