#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "emulator/settings.h"
#include "tests/e2e/regression/subject.h"

namespace hsarr::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

void expect_healthy(const std::string& isa, const Arguments& flags) {
  const RunResult result = run_hsarr(Arguments{"doctor", "--device", "emulator", "--isa", isa} + flags);
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, AllOf(HasSubstr(isa), HasSubstr("replay matches"), Not(HasSubstr("fill and copy only"))));
}

TEST(Doctor, RecordsAndReplaysItsSelfTest) {
  expect_healthy("gfx90a", {"--gpus", "2", "--small-bar"});
  expect_healthy("gfx1030", {});
}

TEST(FullDoctor, HasAKernelForEachGpu) {
  for (const auto isa : emulator::kIsaNames)
    expect_healthy(std::string(isa), {"--runtime", runtime_directory("6.3.3")});
}

TEST(Doctor, SaysWhyThereIsNoGpu) {
  if (std::filesystem::exists("/dev/kfd")) GTEST_SKIP() << "this machine has one";
  const RunResult on_gpu = run_hsarr({"doctor", "--device", "gpu"});
  EXPECT_EQ(on_gpu.status, 1);
  EXPECT_THAT(on_gpu.out, HasSubstr("/dev/kfd is missing"));
  EXPECT_EQ(run_hsarr({"doctor", "--json"}).json()["device"], "emulator");
}

TEST(Doctor, FailsOnARuntimeThatDoesNotStart) {
  const RunResult result = run_hsarr(Arguments{"doctor", "--device", "emulator"} + on_broken_runtime(),
                                     {.environment = {"DEAD_GPU_FILE=/"}});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, HasSubstr("FAILED: hsa_init failed"));
}

}  // namespace
}  // namespace hsarr::test
