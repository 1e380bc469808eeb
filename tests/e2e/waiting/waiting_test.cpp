// Work that waits is replayed rightly, and no verdict on the emulator depends on how long anything takes.
#include <gmock/gmock.h>

#include "format/trace_writer.h"
#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

// A replay that sat out this timeout even once would be killed by the test's own.
const Arguments kEndlessTimeout{"--timeout", "100000"};

Arguments waiting(const std::string& name, const std::string& build = "hip5") {
  return {built("tests/e2e/waiting/" + build + "/waiting"), name};
}

// Copies the events for which `keep` is true, and then ends as a program that was killed a second later.
template <typename Keep>
std::string as_if_killed(const Recording& recording, Keep keep) {
  const std::string path = recording.folder / "killed.hsarr";
  TraceReader original(recording.trace);
  TraceWriter writer(path);
  uint64_t time = 0;
  for (const Event event : original.events()) {
    if (event.isEnd() || !keep(event)) continue;
    time = std::max(time, event.getTime());
    writer.copy(event, original, [](schema::Event::Builder) {});
  }
  writer.add([&](schema::Event::Builder event) {
    event.setTime(time + 1'000'000);
    event.initEnd().setHow(schema::End::How::TIMED_OUT);
  });
  writer.finish();
  return path;
}

// As if the program had hung right after its dispatch of this number.
std::string killed_after_dispatch(const Recording& recording, unsigned number) {
  unsigned dispatches = 0;
  return as_if_killed(recording, [&](Event event) {
    if (dispatches > number) return false;
    dispatches += event.isPacket() && event.getPacket().hasKernargs();
    return true;
  });
}

// The parameter is the ROCm version.
class Waiting : public testing::TestWithParam<std::string> {
 protected:
  static Arguments program(const std::string& name) { return waiting(name, GetParam() == "5.2.3" ? "hip5" : "hip6"); }

  void expect_match(const std::string& name) const {
    const Recording recording(program(name), runtime);
    ASSERT_TRUE(passed(recording.result));
    EXPECT_TRUE(matched(replay(recording.trace, runtime + kEndlessTimeout)));
  }

  const Arguments runtime = on_runtime(GetParam());
};

TEST_P(Waiting, TurnsInOneWordMatch) { expect_match("turns_in_one_word"); }
TEST_P(Waiting, OneMailboxForBothWaysMatches) { expect_match("one_mailbox_for_both_ways"); }
TEST_P(Waiting, ARequestThatIsSeenOnlyWithItsResultMatches) { expect_match("request_and_result_at_one_look"); }
TEST_P(Waiting, AStreamThatWaitsForPinnedMemoryMatches) { expect_match("stream_waits_for_pinned_memory"); }
TEST_P(Waiting, AStreamThatWaitsForSignalMemoryMatches) { expect_match("stream_waits_for_signal_memory"); }
TEST_P(Waiting, EveryKindOfLoopMatches) { expect_match("every_kind_of_loop"); }

TEST_P(Waiting, EachDispatchOfStreamsThatWaitForEachOtherCanBeTrimmed) {
  for (const char* in_pinned_memory : {"0", "1"}) {
    const Recording recording(program("stream_waits_for_stream") + Arguments{in_pinned_memory}, runtime);
    const std::string part = recording.folder / "part.hsarr";
    const unsigned dispatches = replay(recording.trace, runtime).json()["dispatches"];
    ASSERT_GE(dispatches, 4U);
    for (unsigned dispatch = dispatches - 4; dispatch < dispatches; ++dispatch) {
      const RunResult result = run_hsarr(Arguments{"trim", recording.trace, "-o", part, "--device", "emulator",
                                                   "--dispatches", std::to_string(dispatch)} +
                                         runtime + kEndlessTimeout);
      EXPECT_EQ(result.status, 0) << result;
      EXPECT_THAT(result.out, HasSubstr("replays to match")) << dispatch;
    }
  }
}

const auto kRocmName = [](const auto& info) { return "Rocm" + info.param.substr(0, 1); };
INSTANTIATE_TEST_SUITE_P(Quick, Waiting, testing::Values("5.2.3"), kRocmName);
INSTANTIATE_TEST_SUITE_P(Full, Waiting, testing::Values("6.3.3"), kRocmName);

// Chaos runs each wave by itself, so that all of a workgroup stand at a barrier between turns.
TEST(PartedWaves, AreSeenToWaitToo) {
  EXPECT_TRUE(matched(replay(Recording(waiting("every_kind_of_loop")).trace, {"--chaos", "3", "--timeout", "5"})));
}

TEST(SlowKernel, IsNotOvertakenThoughItSeemsToPoll) {
  const RunResult result = replay(Recording(waiting("slow_kernel")).trace);
  EXPECT_TRUE(matched(result));
  EXPECT_EQ(result.json()["supplied_bytes"], 0);
}

// The replayer names its process in the debug log. It is stopped there and then, and again and again.
TEST(SlowKernel, LosesNoTimeWhileTheReplayIsStopped) {
  const Recording recording(waiting("busy_kernel"));
  const char* script = R"sh(
    "$0" replay "$1" --device emulator --json --timeout 2 &
    until replayer=$(sed -n 's/.* hsarr-replayer\[\([0-9]*\).*replay: queue.*/\1/p' "$HSARR_LOG" | head -1)
      [ -n "$replayer" ]; do sleep 0.01; done
    sleep 0.02; kill -STOP "$replayer"; sleep 2.5; kill -CONT "$replayer"
    wait $!)sh";
  EXPECT_TRUE(matched(run({"sh", "-c", script, built("bin/hsarr"), recording.trace},
                          {.environment = {"HSARR_LOG=" + (recording.folder / "log")}})));
}

TEST(SlowKernel, ThatFinishedInTheRecordingIsNoHang) {
  const Recording recording(waiting("busy_kernel") + Arguments{"3000000"});
  const RunResult result = replay(recording.trace, {"--timeout", "0.01"});
  EXPECT_EQ(result.status, 5) << result;
  EXPECT_EQ(result.json()["failure"]["kind"], "too_slow");

  const json unfinished = replay(killed_after_dispatch(recording, 0), {"--timeout", "0.01"}).json();
  EXPECT_EQ(unfinished["outcome"], "hang");
  EXPECT_EQ(unfinished["reproduced"], true);
}

TEST(EndlessWait, IsAHangWithoutTheTimeout) {
  const Recording recording(waiting("every_kind_of_loop"));
  // Only the first loop can be proved endless. The others count, and a timeout above the default waits for those.
  for (const unsigned loop : {0, 1, 2, 3}) {
    const json report =
        replay(killed_after_dispatch(recording, loop), loop == 0 ? kEndlessTimeout : Arguments{}).json();
    EXPECT_EQ(report["outcome"], "hang") << loop;
    EXPECT_EQ(report["reproduced"], true) << loop;
    EXPECT_EQ(report["failure"]["dispatch"], loop);
    EXPECT_THAT(report["failure"]["message"].get<std::string>(),
                testing::AllOf(HasSubstr("never comes"), HasSubstr("spins at")));
  }
}

TEST(LostFault, IsTheCauseOfTheRecordedHang) {
  const Recording recording(scenario("fault_plain_pointer"));
  const RunResult result = replay(as_if_killed(recording, [](Event event) { return !event.isFailure(); }));
  EXPECT_EQ(result.status, 3) << result;
  EXPECT_EQ(result.json()["reproduced"], true);
  EXPECT_THAT(result.json()["notes"].dump(), HasSubstr("this fault is why"));
}

TEST(LostFault, ChangesNoVerdictIfItIsTheReplaysOwnRuntimeThatLosesIt) {
  const Recording recording(scenario("fault_plain_pointer"));
  const RunResult result =
      replay(recording.trace, Arguments{"--runtime", built("tests/e2e/waiting")} + kEndlessTimeout);
  EXPECT_EQ(result.status, 3) << result;
  EXPECT_EQ(result.json()["reproduced"], true);
}

}  // namespace
}  // namespace hsarr::test
