// RCCL's own test of all-reduce on two GPUs, which checks the sums on the CPU. It talks over loopback only.

#include <gmock/gmock.h>

#include <filesystem>

#include "tests/e2e/recording.h"
#include "tests/support/debian.h"

namespace hsarr::test {
namespace {

// Gives the number of traces that hold kernels.
int record_all_reduce(const std::string& process_mask) {
  const TemporaryDirectory folder;
  const RunResult result = run_hsarr_in_debian(
      "13",
      {"record", "--device", "emulator", "--gpus", "2", "-o", folder / "trace.hsarr", "--",
       "/usr/libexec/rocm/librccl1-tests/UnitTests", "--gtest_filter=AllReduce.OutOfPlace"},
      {.environment = {"UT_MIN_GPUS=2", "UT_MAX_GPUS=2", "UT_DATATYPES=ncclFloat32", "UT_REDOPS=sum",
                       "UT_PROCESS_MASK=" + process_mask, "NCCL_SOCKET_IFNAME=lo", "NCCL_IB_DISABLE=1"},
       .timeout_seconds = 500});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, testing::HasSubstr("[  PASSED  ] 1 test")) << result;
  int count = 0;
  for (const auto& trace : std::filesystem::directory_iterator(folder.path())) {
    const RunResult info = run_hsarr({"info", "--json", trace.path()});
    EXPECT_EQ(info.status, 0) << info;
    count += info.out.find("ncclKernel") != std::string::npos;
  }
  return count;
}

TEST(FullRccl, AllReducePassesWhileRecordedInOneProcess) { EXPECT_EQ(record_all_reduce("1"), 1); }
TEST(FullRccl, AllReducePassesWhileRecordedInTwoProcesses) { EXPECT_EQ(record_all_reduce("2"), 2); }

}  // namespace
}  // namespace hsarr::test
