// What a trace takes from its user's environment, and whose traces run on a GPU unasked.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;

TEST(Variables, OnlyListedOnesAreRecorded) {
  const Recording recording(scenario("dispatch"), {},
                            {.environment = {"GPU_CLOUD_API_KEY=x", "HSA_TOKEN=x", "HSA_ENABLE_SDMA_KEY=x",
                                             "AMD_LOG_LEVEL_FILE=x", "HSA_ENABLE_SDMA=1"}});
  const nlohmann::json recorded = run_hsarr({"info", "--json", recording.trace}).json()["environment"];
  EXPECT_THAT(recorded.dump(), testing::AllOf(HasSubstr("HSA_ENABLE_SDMA=1"), testing::Not(HasSubstr("=x"))));
}

class Origin : public testing::Test {
 protected:
  RunOptions as(const std::string& user) const { return {.environment = {"XDG_STATE_HOME=" + folder / user}}; }

  // Inside `hsarr emulate`, hsarr takes the emulated GPU for a real one.
  RunResult beside_gpu(const Arguments& command) const {
    return run_hsarr(Arguments{"emulate", "--", built("bin/hsarr")} + command, as("me"));
  }

  std::string device_of(const std::string& trace, const Arguments& flags = {}) const {
    return beside_gpu(Arguments{"replay", trace, "--json"} + flags).json()["device"];
  }

  const TemporaryDirectory folder;
};

TEST_F(Origin, AStrangersTraceRunsOnAGpuOnlyOnRequest) {
  const Recording mine(scenario("dispatch"), {}, as("me")), theirs(scenario("dispatch"), {}, as("stranger"));
  EXPECT_EQ(device_of(mine.trace), "gpu");
  EXPECT_EQ(device_of(theirs.trace), "emulator");
  EXPECT_EQ(device_of(theirs.trace, {"--device", "gpu"}), "gpu");
  const RunResult extracted = beside_gpu({"extract", theirs.trace, "-o", folder / "parts"});
  EXPECT_THAT(extracted.out, HasSubstr("replayed on the emulator"));
  EXPECT_THAT(extracted.err, HasSubstr("pass --device gpu"));

  EXPECT_EQ(beside_gpu({"test", mine.trace}).status, 0);
  EXPECT_EQ(beside_gpu({"test", theirs.trace, "--device", "gpu"}).status, 0);
  const RunResult refused = beside_gpu({"test", mine.trace, theirs.trace});
  EXPECT_EQ(refused.status, 2) << refused;
  EXPECT_THAT(refused.err, HasSubstr(theirs.trace + " was not recorded by you"));
}

TEST_F(Origin, FollowsTheContentsAndNotTheName) {
  const Recording mine(scenario("dispatch"), {}, as("me"));
  std::string contents = read_file(mine.trace);
  write_file(folder / "copy", contents);
  EXPECT_EQ(device_of(folder / "copy"), "gpu");

  const auto time = std::filesystem::last_write_time(mine.trace);
  ++contents.back();
  write_file(mine.trace, contents);
  std::filesystem::last_write_time(mine.trace, time);
  EXPECT_THAT(beside_gpu({"replay", mine.trace}).err, HasSubstr("was not recorded by you"));
}

TEST_F(Origin, PassesToDerivedTraces) {
  for (const auto& [user, device] : {std::pair{"me", "gpu"}, std::pair{"stranger", "emulator"}}) {
    const Recording recording(scenario("fault_kernarg_leak") + Arguments{"2"}, {}, as(user));
    for (const Arguments& command : {Arguments{"replay"}, Arguments{"minimize"}, {"trim", "--dispatches", "1"}}) {
      const std::string derived = recording.folder / command[0];
      beside_gpu(command + Arguments{recording.trace, "-o", derived, "--device", "gpu"});
      EXPECT_EQ(device_of(derived), device) << command[0];
    }
  }
}

}  // namespace
}  // namespace hsarr::test
