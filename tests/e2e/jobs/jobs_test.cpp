// Replaying the processes of a run together.

#include <fstream>

#include "tests/e2e/jobs/recorded_job.h"

namespace hsarr::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

void expect_computed_match(const Arguments& traces, const Arguments& flags = {}) {
  const RunResult first = replay_job(traces, flags + Arguments{"--check", "races"});
  ASSERT_TRUE(matched(first));
  EXPECT_EQ(first.json()["ranks"].size(), traces.size());
  EXPECT_EQ(first.json()["supplied_bytes"], 0) << first;
  const RunResult reversed = replay_job({traces.rbegin(), traces.rend()}, flags);
  EXPECT_EQ(reversed.json()["digest"], first.json()["digest"]) << reversed;
}

class AllReduce : public testing::TestWithParam<const char*> {};

TEST_P(AllReduce, IsComputedAndHasNoRace) {
  const RecordedJob job(GetParam(), 3);
  ASSERT_TRUE(passed(job.result));
  expect_computed_match(job.traces);

  const RunResult changed =
      replay_job(job.traces, {"--code-object", built("tests/e2e/jobs/wrong_ranks.bundle"), "--rank", "1"});
  ASSERT_EQ(changed.status, 1) << changed;
  const nlohmann::json report = changed.json();
  for (const auto& rank : report["ranks"]) {
    EXPECT_EQ(rank["outcome"], "diverged") << changed;
    EXPECT_EQ(rank["replacement"].is_null(), rank["rank"] != 1);
  }
}

INSTANTIATE_TEST_SUITE_P(Jobs, AllReduce, testing::Values("host_barriers", "kernel_barriers", "shared_host_memory"));

TEST(Jobs, ASharedSignalOrdersTheQueuesOfTwoRanks) {
  const RecordedJob job("signal", 2, {}, built("tests/programs/raw_ranks"));
  ASSERT_TRUE(passed(job.result));
  expect_computed_match(job.traces);
}

TEST(Jobs, HipEventsOrderRanks) {
  const RecordedJob job("events");
  ASSERT_TRUE(passed(job.result));
  EXPECT_TRUE(matched(replay_job(job.traces, {"--check", "races"})));
}

// There the replayers cannot see that a kernel waits, and have only the HSA API.
TEST(Jobs, ReplayOnWhatLooksLikeAGpu) {
  for (const char* scenario : {"kernel_barriers", "one_process"}) {
    const RecordedJob job(scenario);
    EXPECT_TRUE(matched(run_hsarr(Arguments{"emulate", "--gpus", "2", "--", built("bin/hsarr"), "replay", "--json",
                                            "--device", "gpu", "--timeout", "20"} +
                                  job.traces)));
  }
}

TEST(Jobs, TheGpusOfOneProcessMeetWithoutARace) {
  const RecordedJob job("one_process", 3);
  ASSERT_TRUE(passed(job.result));
  const RunResult result = replay_job(job.traces, {"--check", "races"});
  EXPECT_TRUE(matched(result));
  EXPECT_EQ(result.json()["supplied_bytes"], 0);
}

void expect_race_of_both_lines(const Arguments& traces) {
  const RunResult result = replay_job(traces, {"--check", "races"});
  ASSERT_EQ(result.status, 1) << result;
  const nlohmann::json findings = result.json()["findings"];
  ASSERT_EQ(findings.size(), 2) << result;
  for (const auto& race : findings) {
    EXPECT_THAT(race["source"][0], EndsWith(line_of("write")));
    EXPECT_THAT(race["other"]["source"][0], EndsWith(line_of("read")));
    EXPECT_EQ(race["other"]["rank"], 1 - race["rank"].get<int>());
  }
}

TEST(Jobs, AMissingBarrierIsARaceThoughTheSumsWereRight) {
  expect_race_of_both_lines(RecordedJob("missing_barrier").traces);
}

TEST(Jobs, AHangNamesTheWordItsWriterAndWhereThatStands) {
  const RecordedJob job("missed_round", 2, until_it_hangs());
  const RunResult result = replay_job(job.traces);
  ASSERT_EQ(result.status, 4) << result;
  const nlohmann::json failure = result.json()["failure"];
  EXPECT_EQ(result.json()["reproduced"], true);
  EXPECT_EQ(failure["rank"], 1);
  EXPECT_THAT(failure["source"][0], EndsWith(line_of("miss")));
  EXPECT_EQ(failure["poll"], (nlohmann::json{{"value", 2}, {"relation", "equal"}, {"awaited", 1}}));
  EXPECT_EQ(failure["other"]["rank"], 0);
  EXPECT_THAT(failure["other"]["source"][0], EndsWith(line_of("raise")));
  EXPECT_THAT(failure["message"], HasSubstr("rank 0 waits for rank 1"));

  for (const std::string& trace : job.traces) {
    const RunResult alone = replay(trace);
    EXPECT_EQ(alone.status, 5) << alone;
    EXPECT_EQ(alone.json()["reproduced"], false);
    EXPECT_EQ(alone.json()["dispatches"], 0);
    EXPECT_THAT(alone.json()["failure"]["message"], HasSubstr("needs these peers"));
  }
}

// The replayers inherit the variable.
size_t processes_with_variable(const std::string& setting) {
  size_t count = 0;
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    std::ifstream environment(process.path() / "environ");
    for (std::string entry; std::getline(environment, entry, '\0');) count += entry == setting;
  }
  return count;
}

TEST(Jobs, TheRankThatFaultsOrIsKilledIsNamedFirstAndNoProcessStays) {
  for (const auto& [scenario, status] : {std::pair("faulting_rank", 3), {"killed_rank", 4}}) {
    const RecordedJob job(scenario, 3, until_it_hangs());
    const std::string mark = "MARK=" + job.trace;
    const RunResult result =
        run_hsarr(Arguments{"replay", "--json", "--device", "emulator"} + job.traces, {.environment = {mark}});
    ASSERT_EQ(result.status, status) << result;
    EXPECT_EQ(result.json()["failure"]["rank"], 2);
    EXPECT_THAT(result.json()["failure"]["message"], testing::StartsWith("rank 2"));
    EXPECT_EQ(result.json()["reproduced"], true);
    EXPECT_EQ(result.json()["ranks"][0]["outcome"], "hang");
    EXPECT_EQ(processes_with_variable(mark), 0);
  }
}

TEST(Jobs, OnlyAllTheTracesOfOneRunAreTaken) {
  const RecordedJob one("host_barriers", 3), other("host_barriers");
  const RunResult mixed = replay_job({one.traces[0], other.traces[0]});
  EXPECT_EQ(mixed.status, 2);
  EXPECT_THAT(mixed.err, HasSubstr("are from different runs"));
  EXPECT_THAT(replay_job({one.traces[0], one.traces[0]}).err, HasSubstr("traces of the same process"));
  EXPECT_THAT(replay_job(one.traces, {"--rank", "3"}).err, HasSubstr("none of these traces is of rank 3"));

  const Arguments two(one.traces.begin(), one.traces.end() - 1);
  const std::string absent = run_hsarr({"info", "--json", one.traces.back()}).json()["pid"].dump();
  const RunResult lacking = replay_job(two);
  EXPECT_EQ(lacking.status, 5);
  EXPECT_THAT(lacking.json()["failure"]["message"], HasSubstr("process " + absent));
  const RunResult checked = run_hsarr(Arguments{"check"} + two);
  EXPECT_EQ(checked.status, 1);
  EXPECT_THAT(checked.out, HasSubstr("process " + absent));
}

TEST(Jobs, RanksHaveTheirLaunchersNumbers) {
  const TemporaryDirectory folder;
  const std::vector<std::pair<Arguments, std::string>> launchers{
      {{"PMI_RANK=3", "PMI_SIZE=4"}, "3"},
      {{"SLURM_PROCID=5", "SLURM_STEP_NUM_TASKS=8"}, "5"},
      {{"TORCHELASTIC_RUN_ID=none", "RANK=6", "WORLD_SIZE=8", "PMIX_RANK=0", "SLURM_PROCID=0"}, "6"}};
  for (const auto& [variables, rank] : launchers) {
    ASSERT_TRUE(passed(
        run_hsarr(Arguments{"record", "--device", "emulator", "-o", folder / "%r.hsarr", "--"} + scenario("dispatch"),
                  {.environment = variables})));
    EXPECT_THAT(run_hsarr({"info", folder / (rank + ".hsarr")}).out, HasSubstr(", rank " + rank));
    EXPECT_TRUE(matched(replay(folder / (rank + ".hsarr")))) << "it shares nothing, and so needs no peer";
  }
}

TEST(FullJobs, AllReduceMatchesUnderHip6) {
  for (const char* scenario : {"kernel_barriers", "shared_host_memory"}) {
    const RecordedJob job(scenario, 2, on_runtime("6.3.3"), ranks_program("hip6"));
    ASSERT_TRUE(passed(job.result));
    expect_computed_match(job.traces, on_runtime("6.3.3"));
  }
}

TEST(FullJobs, DmabufsAndVmemHandlesAreShared) {
  for (const char* scenario : {"dmabuf", "vmem"}) {
    const RecordedJob job(scenario, 2, on_runtime("6.3.3"), built("tests/programs/raw_ranks"));
    ASSERT_TRUE(passed(job.result));
    expect_computed_match(job.traces, on_runtime("6.3.3"));
  }
}

// Each rank has a recorder of its own. MPI keeps to shared memory and loopback.
Arguments record_under_mpi(const TemporaryDirectory& folder, const std::string& scenario) {
  const RunResult result = run({"mpirun",
                                "--allow-run-as-root",
                                "--oversubscribe",
                                "-np",
                                "2",
                                "--mca",
                                "pml",
                                "ob1",
                                "--mca",
                                "btl",
                                "self,vader",
                                "--mca",
                                "oob_tcp_if_include",
                                "lo",
                                built("bin/hsarr"),
                                "record",
                                "--device",
                                "emulator",
                                "--gpus",
                                "2",
                                "-o",
                                folder / "rank%r.hsarr",
                                "--",
                                ranks_program("mpi"),
                                scenario});
  EXPECT_EQ(static_cast<bool>(passed(result)), !scenario.starts_with("killed")) << result;
  return {folder / "rank0.hsarr", folder / "rank1.hsarr"};
}

TEST(FullJobs, AnAllReduceUnderOpenMpiMatchesAndNamesAMissingRank) {
  const TemporaryDirectory folder;
  const Arguments traces = record_under_mpi(folder, "host_barriers");
  expect_computed_match(traces);
  const RunResult alone = replay(traces[0]);
  EXPECT_EQ(alone.status, 5);
  EXPECT_THAT(alone.json()["failure"]["message"], HasSubstr("rank 1 of 2"));
}

TEST(FullJobs, ARankThatIsKilledWithItsRecorderIsNamedFirst) {
  const TemporaryDirectory folder;
  const RunResult result = replay_job(record_under_mpi(folder, "killed_with_recorder"));
  ASSERT_EQ(result.status, 4) << result;
  EXPECT_THAT(result.json()["failure"]["message"], testing::StartsWith("rank 1 has a trace that breaks off"));
}

TEST(FullJobs, AMissingMpiBarrierIsARace) {
  const TemporaryDirectory folder;
  expect_race_of_both_lines(record_under_mpi(folder, "missing_barrier"));
}

}  // namespace
}  // namespace hsarr::test
