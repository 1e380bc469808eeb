// GCC's offloading. Its kernels keep their stacks at the base of the private segment, and its runtime is not LLVM's.

#include <gmock/gmock.h>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

// Gives what the program printed.
std::string record_and_replay(const std::string& gpu, const Arguments& compile) {
  const TemporaryDirectory folder;
  const std::string program = folder / "program";
  const RunResult compiled =
      run(compile + Arguments{"-O2", "-foffload=amdgcn-amdhsa", "-foffload-options=-march=" + gpu, "-o", program});
  EXPECT_EQ(compiled.status, 0) << compiled;
  const Recording recording({program}, {"--isa", gpu}, {.environment = {"ACC_DEVICE_TYPE=radeon"}});
  EXPECT_TRUE(passed(recording.result));
  EXPECT_TRUE(matched(replay(recording.trace)));
  const RunResult checked = run_hsarr({"check", recording.trace});
  EXPECT_EQ(checked.status, 0) << checked;
  return recording.result.out;
}

// Debian's GCC 12 has no libgomp for gfx908.
TEST(FullGcc, OpenMpRunsAndReplays) {
  for (const char* gpu : {"gfx900", "gfx906"}) {
    EXPECT_THAT(record_and_replay(gpu, {"gcc-12", "-fopenmp", source("tests/packaged/gcc_openmp.c")}),
                testing::HasSubstr("55 from the GPU"));
  }
}

TEST(FullGcc, OpenAccRunsAndReplays) {
  for (const char* gpu : {"gfx900", "gfx906", "gfx908"}) {
    record_and_replay(gpu, {"gfortran-12", "-fopenacc", source("tests/packaged/gcc_openacc.f90")});
  }
}

}  // namespace
}  // namespace hsarr::test
