// Correct programs get no finding and no difference.
#include <gmock/gmock.h>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

Arguments innocent(const std::string& build, const std::string& name) {
  return {built("tests/programs/" + build + "/false_alarms"), name};
}

Arguments runtime_for(const std::string& build) { return on_runtime(build == "hip5" ? "5.2.3" : "6.3.3"); }

void expect_no_findings(const Arguments& command, const Arguments& runtime) {
  const Recording recording(command, runtime);
  ASSERT_TRUE(passed(recording.result));
  const RunResult check = run_hsarr({"check", recording.trace});
  EXPECT_EQ(check.status, 0) << check;
  EXPECT_TRUE(matched(replay(recording.trace, runtime + Arguments{"--check", "races"})));
  EXPECT_TRUE(matched(replay(recording.trace, runtime + Arguments{"--schedule", "random", "--repeat", "2"})));
}

class NoFindings : public testing::TestWithParam<std::tuple<std::string, std::string>> {};

TEST_P(NoFindings, In) {
  const auto& [build, name] = GetParam();
  expect_no_findings(innocent(build, name), runtime_for(build));
}

const auto kInnocents = testing::Values("callback_refills_input", "callback_wakes_host", "streams_take_turns",
                                        "buffer_read_twice", "gate_in_signal_memory", "gate_in_pinned_memory");
const auto kInnocentName = [](const auto& info) { return std::get<1>(info.param); };
INSTANTIATE_TEST_SUITE_P(Quick, NoFindings, testing::Combine(testing::Values("hip5"), kInnocents), kInnocentName);
INSTANTIATE_TEST_SUITE_P(Full, NoFindings, testing::Combine(testing::Values("hip6"), kInnocents), kInnocentName);

TEST(FullImageHandles, AreNoFreedPointers) {
  expect_no_findings(innocent("hip6", "textures_come_and_go"), runtime_for("hip6"));
}

TEST(OwnSignalHandler, OrdersWhatFollowsIt) { expect_no_findings(scenario("handler_wakes_host"), {}); }

TEST(LikeThreads, AreEqualInEveryPairOfRuns) {
  const Recording first(innocent("hip5", "like_threads"));
  for (int i = 0; i < 4; ++i) {
    const RunResult diff =
        run_hsarr({"diff", first.trace, Recording(innocent("hip5", "like_threads")).trace, "--json"});
    EXPECT_EQ(diff.status, 0) << diff;
    EXPECT_GT(diff.json()["result_bytes"], 0) << diff;
  }
}

TEST(StoppedRecording, IsNeitherCleanNorDifferent) {
  const Arguments command = innocent("hip5", "large_uploads");
  const Recording whole(command);
  const std::string stopped = whole.folder / "stopped.hsarr";
  const Arguments short_of_space{"bash", "-c", "ulimit -f 6000; exec \"$@\"", "-", built("bin/hsarr")};
  ASSERT_EQ(run(short_of_space + Arguments{"record", "--device", "emulator", "-o", stopped, "--"} + command).status,
            125);
  for (const Arguments& question : {Arguments{"check", stopped}, Arguments{"diff", whole.trace, stopped}}) {
    const RunResult result = run_hsarr(question);
    EXPECT_EQ(result.status, 2) << result;
    EXPECT_THAT(result.err, testing::HasSubstr("ends before its program did"));
  }
}

}  // namespace
}  // namespace hsarr::test
