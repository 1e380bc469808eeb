// AMD's libraries, as Debian builds them, and HIP's intrinsics, on the emulator.

#include <gmock/gmock.h>

#include <sstream>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hsarr::test {
namespace {

class FullLibraries : public testing::TestWithParam<std::string> {
 protected:
  static void run_every_scenario(const std::string& library) {
    const std::string program = built("tests/libraries/" + library + "_scenarios");
    std::istringstream names(run({program}).out);
    unsigned count = 0;
    for (std::string name; names >> name; ++count) {
      const RunResult result = run_hsarr({"emulate", "--isa", GetParam(), "--", program, name});
      EXPECT_THAT(result.out, testing::EndsWith("PASS " + name + "\n")) << result;
    }
    EXPECT_GT(count, 0);
  }
};

TEST_P(FullLibraries, Rocrand) { run_every_scenario("rocrand"); }
TEST_P(FullLibraries, Rocsparse) { run_every_scenario("rocsparse"); }
TEST_P(FullLibraries, Rocprim) { run_every_scenario("rocprim"); }

using FullIntrinsics = FullLibraries;
TEST_P(FullIntrinsics, FencesLaneFunctionsAndGemm) { run_every_scenario("intrinsics"); }

std::string gpu_name(const testing::TestParamInfo<std::string>& gpu) { return gpu.param; }
INSTANTIATE_TEST_SUITE_P(, FullLibraries, testing::Values("gfx90a", "gfx1030"), gpu_name);
INSTANTIATE_TEST_SUITE_P(, FullIntrinsics, testing::Values("gfx90a", "gfx942", "gfx1100", "gfx1201"), gpu_name);

}  // namespace
}  // namespace hsarr::test
