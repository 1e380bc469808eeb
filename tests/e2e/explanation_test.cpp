// A replay names the cause of each failure. The programs' headers and comments give the right answers.
#include <gmock/gmock.h>

#include "format/trace_writer.h"
#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

// The report of a replay that must end with this status.
json report_of(const std::string& trace, int status, const Arguments& flags = {}) {
  const RunResult result = replay(trace, flags);
  EXPECT_EQ(result.status, status) << result;
  return result.json();
}

json recorded_failure(const std::string& trace, int status, const std::string& kind, const Arguments& flags = {}) {
  const json report = report_of(trace, status, flags);
  EXPECT_EQ(report["reproduced"], true) << report;
  EXPECT_EQ(report["failure"]["kind"], kind) << report;
  return report["failure"];
}

// A busy machine may end the program before it gets to its hang, and then it is given longer.
json recorded_hang(const Arguments& command, const Arguments& flags = {}) {
  json report;
  for (const char* seconds : {"2", "8", "32"}) {
    report = replay(Recording(command, flags + Arguments{"--timeout", seconds}).trace, flags).json();
    if (report["outcome"] == "hang") break;
  }
  EXPECT_EQ(report["reproduced"], true) << report;
  return report["failure"];
}

std::string message_of(const json& failure) { return failure["message"]; }

void expect_culprit(const json& failure, int dispatch, int workgroup, int thread) {
  EXPECT_EQ(failure["dispatch"], dispatch) << failure;
  EXPECT_EQ(failure["workgroup"], json({workgroup, 0, 0})) << failure;
  EXPECT_EQ(failure["thread"], thread) << failure;
  EXPECT_EQ(failure["lane"], thread % 64) << failure;
  EXPECT_THAT(message_of(failure),
              HasSubstr("workgroup " + std::to_string(workgroup) + ", thread " + std::to_string(thread)));
}

// Flips the lowest bit of each word but 0 that the trace expects, as other hardware's rounding might.
void copy_with_other_rounding(const std::string& from, const std::string& to) {
  TraceReader original(from);
  TraceWriter writer(to);
  for (const Event event : original.events()) {
    writer.copy(event, original, [&](schema::Event::Builder copy) {
      if (!event.isCheck()) return;
      Bytes bytes = original.read(event.getCheck().getExpected());
      for (size_t i = 0; i < bytes.size(); i += 4) bytes[i] ^= value_at<uint32_t>(ByteView(bytes).subspan(i)) != 0;
      writer.store(copy.getCheck().initExpected(), bytes);
    });
  }
  writer.finish();
}

// The parameter is the ROCm version.
class FaultyProgram : public testing::TestWithParam<std::string> {
 protected:
  static Arguments program(const std::string& name) {
    return workload(name, GetParam() == "5.2.3" ? "faulty" : "faulty6");
  }
  const Arguments runtime = on_runtime(GetParam());
  const int audit = GetParam() == "5.2.3" ? 39 : 40;  // HIP 6 first dispatches a kernel that sets up its device heap.
};

TEST_P(FaultyProgram, WildIndex) {
  const Recording recording(program("oob_chain"), runtime + Arguments{"--backtraces"});
  const json failure = recorded_failure(recording.trace, 3, "memory_fault", runtime);
  expect_culprit(failure, 999, 0, 17);
  EXPECT_THAT(message_of(failure), AllOf(HasSubstr("scatter"), HasSubstr("writing"), HasSubstr("global_store_dword"),
                                         HasSubstr("oob_chain.hip:26")));
  const uint64_t destination = std::stoull(failure["arguments"][0].get<std::string>().substr(7), nullptr, 16);
  EXPECT_EQ(std::stoull(failure["address"].get<std::string>(), nullptr, 16),
            destination - (uint64_t{256} << 30) + 17 * 4);
  EXPECT_THAT(failure["host_stack"].dump(), HasSubstr("oob_chain"));
}

TEST_P(FaultyProgram, UseAfterFree) {
  const Recording recording(program("use_after_free"), runtime);
  const json failure = recorded_failure(recording.trace, 3, "memory_fault", runtime);
  expect_culprit(failure, 29, 0, 0);
  EXPECT_EQ(failure["offset"], 8 << 20);
  EXPECT_THAT(message_of(failure), testing::ContainsRegex("16777216-byte .* which event [0-9]+ freed"));
  EXPECT_EQ(report_of(recording.trace, 3, runtime)["dispatches"], 29);
}

TEST_P(FaultyProgram, FailedAssertion) {
  const Recording recording(program("assert"), runtime);
  const json failure = recorded_failure(recording.trace, 3, "trap", runtime);
  expect_culprit(failure, audit, 2, 188);
  EXPECT_THAT(message_of(failure), HasSubstr("balance[i] >= 0"));
}

TEST_P(FaultyProgram, BareTrap) {
  const Recording recording(program("assert") + Arguments{"trap"}, runtime);
  const json failure = recorded_failure(recording.trace, 3, "trap", runtime);
  expect_culprit(failure, audit, 2, 188);
  EXPECT_THAT(message_of(failure), AllOf(HasSubstr("s_trap"), HasSubstr("assert.hip:24")));
}

TEST_P(FaultyProgram, Hang) {
  const json failure = recorded_hang(program("hang"), runtime);
  expect_culprit(failure, 11, 2, 0);
  EXPECT_THAT(message_of(failure),
              AllOf(HasSubstr("never comes"), HasSubstr("hang.hip:22"), HasSubstr("3 waves at a barrier")));
}

TEST_P(FaultyProgram, BirthOfANan) {
  const Recording recording(program("nan_birth"), runtime);
  const json findings = report_of(recording.trace, 1, runtime + Arguments{"--check", "races,nan"})["findings"];
  ASSERT_EQ(findings.size(), 1U) << findings;
  EXPECT_EQ(findings[0]["kind"], "nan");
  EXPECT_EQ(findings[0]["offset"], 4000);
  expect_culprit(findings[0], 137, 3, 232);
}

TEST_P(FaultyProgram, Race) {
  const Recording recording(program("race"), runtime);
  const json findings = report_of(recording.trace, 1, runtime + Arguments{"--check", "races"})["findings"];
  ASSERT_EQ(findings.size(), 1U) << findings;
  EXPECT_EQ(findings[0]["kind"], "race");
  EXPECT_EQ(findings[0]["dispatch"], 11);
  EXPECT_EQ(findings[0]["other"]["dispatch"], 10);
  EXPECT_THAT(message_of(findings[0]), HasSubstr("the same 16384 bytes"));
}

TEST_P(FaultyProgram, RaceFixed) {
  const Recording recording(program("race") + Arguments{"fixed"}, runtime);
  EXPECT_TRUE(matched(
      replay(recording.trace, runtime + Arguments{"--check", "races", "--schedule", "random", "--repeat", "3"})));
}

const auto kVersionName = [](const auto& info) { return "Rocm" + info.param.substr(0, 1); };
INSTANTIATE_TEST_SUITE_P(Quick, FaultyProgram, testing::Values("5.2.3"), kVersionName);
INSTANTIATE_TEST_SUITE_P(Full, FaultyProgram, testing::Values("6.3.3"), kVersionName);

void expect_failure_rate_and_seed(const Recording& recording) {
  const json report = replay(recording.trace, {"--schedule", "random", "--repeat", "12"}).json();
  EXPECT_EQ(report["repeat"]["runs"], 12);
  ASSERT_GT(report["repeat"]["failures"], 0);
  const json again = report_of(recording.trace, 1, {"--schedule", "random", "--seed", report["repeat"]["seed"].dump()});
  EXPECT_EQ(again["digest"], report["digest"]);
}

TEST(RandomSchedule, GivesAFailureRateAndASeedThatBringsTheFailureBack) {
  expect_failure_rate_and_seed(Recording(workload("race", "faulty")));
}

TEST(RandomSchedule, MovesWorkThatHadFinishedButThatTheProgramNeverWaitedFor) {
  expect_failure_rate_and_seed(Recording(hip_scenario("sleeps_instead_of_waiting")));
}

TEST(MissingInstruction, IsNamedAndIsNoFault) {
  const std::string end_program("\x00\x00\x81\xbf", 4), return_from_exception("\x00\x1f\x80\xbe", 4);
  std::string code = read_file(built("tests/programs/kernels.gfx90a.co"));
  for (size_t at = 0; (at = code.find(end_program)) != std::string::npos;) code.replace(at, 4, return_from_exception);
  const Recording recording(scenario("dispatch"));
  write_file(recording.folder / "changed.co", code);
  const json failure = report_of(recording.trace, 5, {"--code-object", recording.folder / "changed.co"})["failure"];
  EXPECT_EQ(failure["kind"], "unsupported");
  EXPECT_THAT(message_of(failure), AllOf(HasSubstr("mix_words"), HasSubstr("`s_rfe_b64 s[0:1]` at offset 0x")));
}

void expect_no_race(const Arguments& command) {
  const RunResult result = replay(Recording(command).trace, {"--check", "races"});
  EXPECT_EQ(result.json()["findings"], json::array()) << result;
}

TEST(HealthyProgram, HasNoRace) {
  for (const char* name : {"device_printf", "handshake", "histogram", "host_threads", "stream_pipeline", "zero_copy"}) {
    expect_no_race(workload(name));
  }
  for (const char* name : {"async_handlers", "kernel_waits_for_kernel", "kernel_writes_signal"})
    expect_no_race(scenario(name));
  for (const char* name : {"polls_instead_of_waiting", "wait_value"}) expect_no_race(hip_scenario(name));
}

TEST(OtherRounding, DivergesUnlessToleratedAndStillReachesTheFault) {
  const Recording healthy(workload("sgemm"));
  const std::string altered = healthy.folder / "altered.hsarr";
  copy_with_other_rounding(healthy.trace, altered);
  EXPECT_EQ(report_of(altered, 1)["outcome"], "diverged");
  EXPECT_EQ(report_of(altered, 1, {"--tolerance", "f32:1e-9"})["outcome"], "diverged");
  EXPECT_TRUE(matched(replay(altered, {"--tolerance", "f32:1e-6"})));

  const Recording faulty(workload("oob_chain", "faulty") + Arguments{"20"}, {"--checkpoints"});
  copy_with_other_rounding(faulty.trace, altered);
  expect_culprit(recorded_failure(altered, 3, "memory_fault"), 19, 0, 17);
  EXPECT_GT(report_of(altered, 3)["checks"]["failed"], 0);
}

TEST(NullPointer, IsCalledThat) {
  const Recording recording(hip_scenario("null_on_the_gpu"));
  EXPECT_THAT(message_of(recorded_failure(recording.trace, 3, "memory_fault")), HasSubstr("past a null pointer"));
}

TEST(HostCrash, IsNamedByTheReplay) {
  EXPECT_THAT(replay(Recording(hip_scenario("abort_on_the_host")).trace).out, HasSubstr("on the host, of signal 6"));
}

TEST(UserFault, OverrunIsFoundByWatchingTheVictim) {
  const Recording recording(scenario("fault_overrun"));
  const std::string& out = recording.result.out;  // "victim 0x..."
  const json findings =
      report_of(recording.trace, 1, {"--watch", out.substr(7, out.find('\n') - 7) + "+1:2"})["findings"];
  ASSERT_EQ(findings.size(), 2U) << findings;  // The upload, and then the overrun.
  EXPECT_EQ(findings[1]["dispatch"], 2);
  EXPECT_EQ(replay(recording.trace, {"--watch", "victim"}).status, 2);
  EXPECT_THAT(report_of(recording.trace, 0, {"--watch", "0x10"})["notes"].dump(), HasSubstr("Nothing changed"));
}

TEST(UserFault, MissingBarrierShowsInDiffAndAsARace) {
  const Recording with(scenario("fault_missing_barrier") + Arguments{"1"}), without(scenario("fault_missing_barrier"));
  EXPECT_THAT(run_hsarr({"diff", with.trace, without.trace}).out, HasSubstr("ordered after dispatch 0"));
  EXPECT_EQ(report_of(without.trace, 1, {"--check", "races"})["findings"][0]["dispatch"], 1);
  EXPECT_TRUE(matched(replay(with.trace, {"--check", "races"})));
}

TEST(UserFault, WaitThatNothingCanSatisfy) {
  EXPECT_THAT(message_of(recorded_hang(scenario("fault_stuck_wait"))),
              AllOf(HasSubstr("its value is 1"), HasSubstr("no pending work can change it")));
}

TEST(UserFault, WrongDoorbell) {
  EXPECT_THAT(message_of(recorded_hang(scenario("fault_wrong_doorbell"))),
              HasSubstr("3 packets beyond its last doorbell"));
}

TEST(UserFault, ScratchExhaustion) {
  const Recording recording(scenario("fault_scratch_exhausted"), {"--vram", "64"});
  EXPECT_THAT(message_of(recorded_failure(recording.trace, 3, "queue_error")),
              AllOf(HasSubstr("OUT_OF_RESOURCES"), HasSubstr("private_segment_size"),
                    HasSubstr("hsa_amd_memory_pool_allocate")));
}

TEST(UserFault, MalformedPacket) {
  const Recording recording(scenario("fault_zero_dimensions"));
  EXPECT_THAT(run_hsarr({"check", recording.trace}).out, HasSubstr("setup gives 0 dimensions"));
  EXPECT_THAT(message_of(recorded_failure(recording.trace, 3, "queue_error")), HasSubstr("setup gives 0 dimensions"));
}

TEST(UserFault, UninitialisedField) {
  const Recording recording(scenario("fault_uninitialised_field"));
  EXPECT_THAT(message_of(recorded_failure(recording.trace, 3, "queue_error")),
              AllOf(HasSubstr("group_segment_size is 3452816845"), HasSubstr("metadata"), HasSubstr("65536")));
}

TEST(UserFault, KernargLeak) {
  const Recording recording(scenario("fault_kernarg_leak") + Arguments{"100"});
  EXPECT_THAT(run_hsarr({"info", recording.trace}).out, HasSubstr("Growth"));
  const json failure = recorded_failure(recording.trace, 3, "memory_fault");
  EXPECT_EQ(failure["dispatch"], 100);
  EXPECT_THAT(message_of(failure), HasSubstr("kernarg_address is 0x0"));
}

}  // namespace
}  // namespace hsarr::test
