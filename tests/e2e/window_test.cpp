#include <gmock/gmock.h>

#include <csignal>
#include <future>
#include <random>

#include "format/trace_reader.h"
#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

// The bytes of the events that follow the opening snapshot's writes.
uint64_t size_of_events(const std::string& path) {
  TraceReader trace(path);
  uint64_t size = 0, snapshots = 0;
  for (const Event event : trace.events()) {
    snapshots += event.isSnapshot();
    const bool restates = event.isWrite() && event.getWrite().getWriter() == schema::Write::Writer::SNAPSHOT;
    if (snapshots != 0 && !restates) size += event.totalSize().wordCount * sizeof(capnp::word);
  }
  EXPECT_EQ(snapshots, 1);
  return size;
}

TEST(Window, KeepsTheLastStretchBeforeALateFailure) {
  const Recording recording(scenario("fault_kernarg_leak") + Arguments{"2000"}, {"--window", "128K"});
  EXPECT_LE(size_of_events(recording.trace), 128 * kKiB);
  const nlohmann::json report = replay(recording.trace).json();
  EXPECT_EQ(report["reproduced"], true) << report;
  EXPECT_THAT(report["dispatches"].get<int>(), testing::AllOf(testing::Gt(10), testing::Lt(500)));
}

// It never waits, so the recorder has to find by itself a moment with no work in flight.
TEST(Window, ItsSnapshotHoldsWhatAnEarlyDispatchPlanted) {
  const Recording recording(workload("oob_chain", "faulty") + Arguments{"3000"}, {"--window", "256K"});
  EXPECT_LE(size_of_events(recording.trace), 256 * kKiB);
  const nlohmann::json report = replay(recording.trace).json();
  EXPECT_EQ(report["reproduced"], true) << report;
  EXPECT_LT(report["dispatches"], 1499);
}

class WindowOf : public testing::TestWithParam<std::string> {};

TEST_P(WindowOf, ChangesNoResultAndMatches) {
  const Recording recording(workload(GetParam()), {"--window", "8K"});
  ASSERT_TRUE(passed(recording.result));
  EXPECT_GT(size_of_events(recording.trace), 0);
  const RunResult result = replay(recording.trace);
  EXPECT_EQ(result.status, 0) << result;
}

INSTANTIATE_TEST_SUITE_P(, WindowOf, testing::Values("linked_list", "stream_pipeline", "symbols", "zero_copy"),
                         [](const auto& test) { return test.param; });

TEST(Window, IsValidWheneverTheProgramOrTheRecorderIsKilled) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 6; ++trial) {
    const TemporaryDirectory folder;
    const std::string trace = folder / "trace.hsarr", counts = folder / "counts";
    write_file(counts, std::string(2 * kPageSize, 0));
    const auto count_at = [&](size_t index) {
      return value_at<pid_t>(hsarr::read_file(counts), index * sizeof(pid_t));
    };
    const Arguments command{"record",
                            "--device",
                            "emulator",
                            "-o",
                            trace,
                            "--window",
                            "256K",
                            "--",
                            built("tests/programs/subject"),
                            "count_for_ever",
                            counts};
    auto recording = std::async(std::launch::async, run_hsarr, command, RunOptions{});
    const auto enough = static_cast<pid_t>(1500 + random() % 1000);
    while (count_at(0) < enough)
      ASSERT_EQ(recording.wait_for(std::chrono::milliseconds(1)), std::future_status::timeout);
    if (trial % 2 == 1) kill(count_at(2), SIGKILL);
    kill(count_at(1), SIGKILL);
    ASSERT_EQ(recording.get().status, 128 + SIGKILL);

    const RunResult result = replay(trace);
    ASSERT_TRUE(matched(result));
    EXPECT_LT(result.json()["dispatches"], enough);
  }
}

}  // namespace
}  // namespace hsarr::test
