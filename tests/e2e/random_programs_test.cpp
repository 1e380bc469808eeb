// Random correct programs are found right, and are found wrong under a runtime that spoils one of their results.
// HSARR_RANDOM_PROGRAMS=500 runs more than the quick share.
#include <gmock/gmock.h>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

struct Stack {
  std::string build, version;

  std::string spoiling_runtime() const { return built("tests/programs/regressions/spoiling-" + version); }
};

void try_random_program(const Stack& stack, int seed) {
  SCOPED_TRACE("seed " + std::to_string(seed));
  const Arguments runtime = on_runtime(stack.version);
  // The program uses a second GPU to inherit peer access, which takes HIP 6.
  const bool has_peer = stack.build == "hip6" && seed % 5 == 0;
  const Recording recording({built("tests/programs/" + stack.build + "/random_memory"), std::to_string(seed),
                             seed % 3 == 0 ? "2" : "1", "40"},
                            runtime + Arguments{"--gpus", has_peer ? "2" : "1"});
  ASSERT_TRUE(passed(recording.result));
  const RunResult check = run_hsarr({"check", recording.trace});
  EXPECT_EQ(check.status, 0) << check;
  EXPECT_TRUE(matched(replay(recording.trace, runtime + Arguments{"--check", "races"})));

  const RunResult spoiled =
      run_hsarr({"test", recording.trace, "--device", "emulator", "--runtime", stack.spoiling_runtime()});
  EXPECT_EQ(spoiled.status, 1) << spoiled;
  EXPECT_THAT(spoiled.out, testing::HasSubstr("FAIL")) << spoiled;
}

void try_random_programs(const Stack& stack) {
  const char* count = std::getenv("HSARR_RANDOM_PROGRAMS");
  for (int seed = 1; seed <= (count ? std::stoi(count) : 6); ++seed) try_random_program(stack, seed);
}

TEST(RandomHipPrograms, PassUnlessAResultIsSpoiled) { try_random_programs({"hip5", "5.2.3"}); }
TEST(FullRandomHipPrograms, PassUnlessAResultIsSpoiled) { try_random_programs({"hip6", "6.3.3"}); }

}  // namespace
}  // namespace hsarr::test
