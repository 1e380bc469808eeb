// The commands other than `replay`, given the traces of a job.

#include "tests/e2e/jobs/recorded_job.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;
using testing::Not;

void expect_why_to_cross(const Arguments& traces) {
  const RunResult result = run_hsarr(Arguments{"why", "--json"} + traces);
  ASSERT_EQ(result.status, 0) << result;
  const nlohmann::json steps = result.json()["steps"];
  EXPECT_EQ(steps.front()["rank"], 1);
  EXPECT_THAT(steps.front()["source"], testing::EndsWith(line_of("fault")));
  EXPECT_EQ(steps.back()["rank"], 0);
  EXPECT_THAT(steps.back()["source"], testing::EndsWith(line_of("index")));
  EXPECT_EQ(steps.back()["message"], "takes its argument index = 400000");
}

void expect_debugger_on_each_rank(const Arguments& traces) {
  const RunResult failing = run_hsarr(Arguments{"debug", "--batch", "-ex", "continue"} + traces);
  EXPECT_THAT(failing.out, testing::AllOf(HasSubstr("This is rank 1"), HasSubstr(line_of("fault")))) << failing;
  const RunResult other = run_hsarr(Arguments{"debug", "--rank", "0", "--batch", "-ex", "break " + line_of("index"),
                                              "-ex", "continue", "-ex", "print index"} +
                                    traces);
  EXPECT_THAT(other.out, HasSubstr("= 400000")) << other;
}

void expect_exports_of_both_ranks(const Arguments& traces) {
  const TemporaryDirectory folder;
  const auto exported = [&](const std::string& format) {
    const RunResult result =
        run_hsarr(Arguments{"export", "--device", "emulator", "--format", format, "-o", folder / format} + traces);
    EXPECT_EQ(result.status, 0) << result;
    return read_file(folder / format);
  };
  const nlohmann::json timeline = nlohmann::json::parse(exported("perfetto"));
  std::map<std::string, std::pair<int, double>> kernels;  // The process and the time.
  for (const auto& event : timeline["traceEvents"]) {
    if (event.value("cat", "") == "dispatch") kernels[event["name"]] = {event["pid"], event["ts"]};
  }
  EXPECT_NE(kernels["publish_index"].first, kernels["use_index"].first);
  EXPECT_THAT(exported("html"), testing::AllOf(HasSubstr("Verdict: fault"), HasSubstr("Rank 0: Queue 0"),
                                               HasSubstr("Rank 1: Queue 0"), HasSubstr("comes from rank 0")));
}

void expect_two_scrubbed_dispatches(const Arguments& traces) {
  const TemporaryDirectory folder;
  const RunResult result = run_hsarr(
      Arguments{"minimize", "--json", "--scrub", "--device", "emulator", "-o", folder / "small.hsarr"} + traces);
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.json()["dispatches_after"], 2);
  const Arguments small{folder / "small.0.hsarr", folder / "small.1.hsarr"};
  ASSERT_EQ(traces_in(folder.path()), small);
  const RunResult replayed = replay_job(small);
  EXPECT_EQ(replayed.json()["failure"]["kernel"], "use_index") << replayed;
  EXPECT_EQ(replayed.json()["reproduced"], true);
  EXPECT_THAT(run_hsarr(Arguments{"info"} + small).out,
              testing::AllOf(HasSubstr("publish_index"), Not(HasSubstr("faulting_rank")), Not(HasSubstr("add_up"))));
}

TEST(JobTools, EachFollowsAFaultIntoThePeerThatCausedIt) {
  const RecordedJob job("faulting_rank", 2, until_it_hangs());
  const nlohmann::json info = run_hsarr(Arguments{"info", "--json"} + job.traces).json();
  EXPECT_EQ(info["shared_objects"], 2);
  EXPECT_TRUE(info["ranks"][0]["failure"].is_null());
  EXPECT_THAT(info["ranks"][1]["failure"], HasSubstr("memory fault"));
  expect_why_to_cross(job.traces);
  expect_debugger_on_each_rank(job.traces);
  expect_exports_of_both_ranks(job.traces);
  expect_two_scrubbed_dispatches(job.traces);
}

// Without the peer's dispatches there would be a hang too, but another one.
TEST(JobTools, MinimizeKeepsTheHangThatWasRecorded) {
  const RecordedJob job("absent_rank", 2, until_it_hangs());
  const TemporaryDirectory folder;
  const RunResult result =
      run_hsarr(Arguments{"minimize", "--json", "--device", "emulator", "-o", folder / "rank%r.hsarr"} + job.traces);
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.json()["dispatches_after"], 2);
  EXPECT_EQ(replay_job({folder / "rank0.hsarr", folder / "rank1.hsarr"}).json()["failure"]["poll"],
            (nlohmann::json{{"value", 2}, {"relation", "at_least"}, {"awaited", 3}}));
}

// Each recorder has logged what the other rank's kernels wrote to the pages, which must not stand in for those.
TEST(JobTools, MinimizeKeepsThePeersKernelBehindSharedHostMemory) {
  const RecordedJob job("faulting_through_host_memory", 2, until_it_hangs());
  const TemporaryDirectory folder;
  const RunResult result =
      run_hsarr(Arguments{"minimize", "--device", "emulator", "-o", folder / "small.hsarr"} + job.traces);
  ASSERT_EQ(result.status, 0) << result;
  expect_why_to_cross(traces_in(folder.path()));
}

TEST(JobTools, ExtractHasWhatThePeerComputed) {
  const RecordedJob job("kernel_barriers");
  const TemporaryDirectory folder;
  const RunResult result = run_hsarr(Arguments{"extract", "--device", "emulator", "-o", folder.path()} + job.traces);
  ASSERT_EQ(result.status, 0) << result;
  const int32_t last_sum = 1300 + 2300;  // Of the first lane.
  int found = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator(folder.path())) {
    found += file.path().extension() == ".bin" &&
             read_file(file.path()).starts_with(std::string(reinterpret_cast<const char*>(&last_sum), sizeof last_sum));
  }
  EXPECT_GT(found, 0) << result;
}

TEST(JobTools, TestTakesARunAsOneCase) {
  const RecordedJob one("kernel_barriers"), other("kernel_barriers", 3);
  const RunResult result =
      run_hsarr({"test", "--json", "--device", "emulator", one.folder.path(), other.folder.path()});
  ASSERT_EQ(result.status, 0) << result;
  const nlohmann::json report = result.json();
  std::multiset<size_t> ranks;
  for (const auto& verdict : report["traces"]) ranks.insert(verdict["peers"].size() + 1);
  EXPECT_THAT(ranks, testing::ElementsAre(2, 3));
  EXPECT_EQ(run_hsarr({"test", "--device", "emulator", one.trace}).status, 1);
}

}  // namespace
}  // namespace hsarr::test
