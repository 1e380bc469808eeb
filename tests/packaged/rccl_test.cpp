// RCCL's own tests of its collectives, which check the results on the CPU. They talk over loopback only.

#include <gmock/gmock.h>

#include <filesystem>

#include "tests/e2e/recording.h"
#include "tests/support/debian.h"

namespace hsarr::test {
namespace {

struct Collective {
  const char* name;
  int gpus;
  int processes;
};

class FullRccl : public testing::TestWithParam<Collective> {};

TEST_P(FullRccl, ReplaysToOneDigest) {
  const auto [name, gpus, processes] = GetParam();
  const std::string count = std::to_string(gpus);
  const TemporaryDirectory folder;
  const RunResult result = run_hsarr_in_debian(
      "13",
      {"record", "--device", "emulator", "--gpus", count, "-o", folder / "trace.hsarr", "--",
       "/usr/libexec/rocm/librccl1-tests/UnitTests", std::string("--gtest_filter=") + name + ".OutOfPlace"},
      {.environment = {"UT_MIN_GPUS=" + count, "UT_MAX_GPUS=" + count, "UT_DATATYPES=ncclFloat32", "UT_REDOPS=sum",
                       processes == 1 ? "UT_PROCESS_MASK=1" : "UT_PROCESS_MASK=2", "NCCL_SOCKET_IFNAME=lo",
                       "NCCL_IB_DISABLE=1"},
       .timeout_seconds = 500});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, testing::HasSubstr("[  PASSED  ] 1 test")) << result;

  Arguments command{"replay", "--json", "--device", "emulator"};
  for (const auto& trace : std::filesystem::directory_iterator(folder.path())) command.push_back(trace.path());
  const RunResult first = run_hsarr_in_debian("13", command), second = run_hsarr_in_debian("13", command);
  ASSERT_TRUE(matched(first));
  EXPECT_EQ(first.json()["ranks"].size(), processes == 1 ? 0 : processes);
  EXPECT_LT(first.json()["supplied_bytes"], 4096);  // The host adds to a list of work while kernels run.
  EXPECT_EQ(first.json()["digest"], second.json()["digest"]);
}

INSTANTIATE_TEST_SUITE_P(, FullRccl,
                         testing::Values(Collective{"AllReduce", 2, 1}, Collective{"AllReduce", 4, 4},
                                         Collective{"Broadcast", 2, 2}, Collective{"AllGather", 2, 2}),
                         [](const auto& test) {
                           return test.param.name + std::to_string(test.param.gpus) + "GpusIn" +
                                  std::to_string(test.param.processes);
                         });

}  // namespace
}  // namespace hsarr::test
