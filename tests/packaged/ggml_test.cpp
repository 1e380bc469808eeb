// The operations of llama.cpp's GPU backend, which its test-backend-ops compares with those of its CPU backend.

#include <algorithm>

#include "tests/packaged/libraries.h"

namespace hsarr::test {
namespace {

const Arguments kTestBackendOps = {"/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-backend-ops", "-b", "ROCm0"};

using NewestGgml = testing::TestWithParam<std::string>;

TEST_P(NewestGgml, ASampleOfEveryOperationIsRight) {
  const TemporaryDirectory folder;
  const RunResult support =
      emulate_in_debian("testing", GetParam(), kTestBackendOps + Arguments{"support", "--output", "csv"});
  write_file(folder / "support.csv", support.out);
  const RunResult sample = run({source("tests/packaged/sample_ggml_tests.py"), folder / "support.csv"});
  ASSERT_EQ(sample.status, 0) << sample << support.err;

  std::string cases = sample.out.substr(0, sample.out.size() - 1);
  EXPECT_GT(std::ranges::count(cases, '\n'), 100) << "operations";
  std::ranges::replace(cases, '\n', ',');
  const RunResult result = emulate_in_debian("testing", GetParam(), kTestBackendOps + Arguments{"-o", cases});
  EXPECT_TRUE(succeeded_with(result, " [3-9][0-9][0-9]/[0-9]+ tests passed"));
}

TEST_P(NewestGgml, OperationsAreRightWhileRecordedAndReplay) {
  const Arguments command = kTestBackendOps + Arguments{"-o", "SILU,GROUP_NORM,DIAG_MASK_INF"};
  EXPECT_TRUE(
      succeeded_with(record_and_expect_match("testing", GetParam(), command), " [1-9][0-9]*/[0-9]+ tests passed"));
}

INSTANTIATE_TEST_SUITE_P(, NewestGgml, testing::Values("gfx90a", "gfx1100"), name_of_gpu);

}  // namespace
}  // namespace hsarr::test
