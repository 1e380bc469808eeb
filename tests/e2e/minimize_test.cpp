#include <gmock/gmock.h>

#include <filesystem>

#include "format/trace_writer.h"
#include "tests/e2e/recording.h"
#include "tests/programs/regressions/planted.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;
using testing::Not;

RunResult minimize(const Recording& recording, const std::string& output, const Arguments& flags = {}) {
  return run_hsarr(Arguments{"minimize", recording.trace, "-o", output, "--json", "--device", "emulator"} + flags);
}

// The operations that are dispatches. Their numbers survive a reduction.
std::vector<uint64_t> dispatches_in(const std::string& path) {
  std::vector<uint64_t> operations;
  TraceReader trace(path);
  for (const Event event : trace.events()) {
    if (event.isPacket() && event.getPacket().hasKernargs()) operations.push_back(event.getPacket().getOperation());
  }
  return operations;
}

// Events and contents, decompressed.
std::string everything_in(const std::string& path) {
  Bytes all;
  TraceReader trace(path);
  EventBuilder builder;
  for (const Event event : trace.events()) {
    builder.start(event);
    append(all, builder.encode());
    for (const auto blob : blobs_of(event)) append(all, trace.has(blob) ? trace.read(blob) : Bytes());
  }
  return {all.begin(), all.end()};
}

struct Faulty {
  std::string name;
  Arguments arguments;
  size_t launches;             // The program's own, which follow any of the runtime's.
  std::vector<size_t> needed;  // As its header says.
  std::string kind;
  Arguments flags;
};

class Minimize : public testing::TestWithParam<std::tuple<Faulty, std::string>> {};

TEST_P(Minimize, KeepsJustTheLaunchesThatTheFailureNeeds) {
  const auto& [faulty, dependencies] = GetParam();
  // A busy machine may end a program before it gets to its hang, and then it is given longer.
  std::optional<Recording> made;
  for (const char* seconds : {"2", "8", "32"}) {
    made.emplace(workload(faulty.name, "faulty") + faulty.arguments,
                 faulty.kind == "hang" ? Arguments{"--timeout", seconds} : Arguments{});
    if (faulty.kind != "hang" || replay(made->trace).json()["outcome"] == "hang") break;
  }
  const Recording& recording = *made;
  const std::string before = read_file(recording.trace), output = recording.folder / "small.hsarr";
  const RunResult result = minimize(recording, output, faulty.flags + Arguments{"--dependencies", dependencies});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(read_file(recording.trace), before);

  const std::vector<uint64_t> all = dispatches_in(recording.trace);
  std::vector<uint64_t> needed;
  needed.reserve(faulty.needed.size());
  for (const size_t launch : faulty.needed) needed.push_back(all.at(all.size() - faulty.launches + launch));
  EXPECT_EQ(dispatches_in(output), needed);
  EXPECT_EQ(result.json()["dispatches_before"], all.size());
  EXPECT_EQ(result.json()["dispatches_after"], needed.size());
  EXPECT_LE(result.json()["replays"], dependencies == "accesses" ? 20 : 150);
  EXPECT_LT(std::filesystem::file_size(output), 100'000);

  const nlohmann::json report = replay(output, faulty.flags).json();
  const bool is_finding = faulty.kind == "race" || faulty.kind == "nan";
  EXPECT_EQ((is_finding ? report["findings"][0] : report["failure"])["kind"], faulty.kind) << report;
  EXPECT_EQ(report["reproduced"], !is_finding) << report;
}

INSTANTIATE_TEST_SUITE_P(
    Faulty, Minimize,
    testing::Combine(testing::Values(Faulty{"oob_chain", {"1000"}, 1000, {500, 999}, "memory_fault"},
                                     Faulty{"use_after_free", {}, 30, {5, 29}, "memory_fault"},
                                     Faulty{"assert", {}, 40, {20, 39}, "trap"},
                                     Faulty{"hang", {}, 16, {11}, "hang", {"--timeout", "1"}},
                                     Faulty{"race", {}, 16, {10, 11}, "race", {"--check", "races"}},
                                     Faulty{"nan_birth", {}, 200, {137}, "nan", {"--check", "nan"}}),
                     testing::Values("accesses", "pointers")),
    [](const auto& test) { return std::get<0>(test.param).name + "_by_" + std::get<1>(test.param); });

TEST(MinimizeCommand, TellsThatATraceDoesNotFail) {
  const Recording recording(workload("symbols"));
  const RunResult result = minimize(recording, recording.folder / "small.hsarr");
  EXPECT_EQ(result.status, 2) << result;
  EXPECT_THAT(result.err, HasSubstr("does not fail"));
  EXPECT_FALSE(std::filesystem::exists(recording.folder / "small.hsarr"));
  EXPECT_THAT(minimize(recording, recording.trace).err, HasSubstr("is the trace itself"));
}

// As if each event had come a minute after the one before, so that the work looks slow.
std::string slowed_down(const Recording& recording) {
  std::string path = recording.folder / "slow.hsarr";
  TraceReader trace(recording.trace);
  TraceWriter writer(path);
  for (uint64_t time = 0; const Event event : trace.events())
    writer.copy(event, trace, [&](schema::Event::Builder copy) { copy.setTime(time += 60'000'000); });
  writer.finish();
  return path;
}

TEST(MinimizeCommand, ReachesAFaultWithoutTheSlowWorkThatItDoesNotNeed) {
  const std::string shapes = built("tests/bench/shapes");
  for (const auto& [shape, needed] : {std::pair("slow_crash", 1), {"slow_chain", 21}}) {
    const Recording recording({shapes, shape, "20", "10000"});
    const std::string slow = slowed_down(recording), log = recording.folder / "log";
    const RunResult result =
        run_hsarr({"minimize", slow, "-o", recording.folder / "small.hsarr", "--device", "emulator"},
                  {.environment = {"HSARR_LOG=" + log}});
    EXPECT_THAT(result.out, HasSubstr("The failure: dispatch 21 ")) << result;
    EXPECT_EQ(dispatches_in(recording.folder / "small.hsarr").size(), needed);
    EXPECT_EQ(read_file(log).find("the fault comes back without") != std::string::npos, needed == 1);
  }
}

TEST(MinimizeCommand, SkipsAnUploadThatNothingReadsAndShrinksTheGrid) {
  const Recording recording({built("tests/bench/shapes"), "upload_crash", "64", "5000"});
  const std::string output = recording.folder / "small.hsarr", log = recording.folder / "log";
  const RunResult result = run_hsarr({"minimize", recording.trace, "-o", output, "--device", "emulator"},
                                     {.environment = {"HSARR_LOG=" + log}});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_THAT(read_file(log), testing::ContainsRegex("the fault comes back without 10[0-9][0-9] earlier steps"));
  EXPECT_THAT(run_hsarr({"dump", output}).out, HasSubstr("grid_size_x=192 "));
  EXPECT_EQ(replay(output).json()["reproduced"], true);
}

TEST(LongReplay, ShowsTheTimeLeftOnATerminal) {
  const Recording recording({built("tests/bench/shapes"), "slow_crash", "40", "200000"});
  const std::string command = "'" + built("bin/hsarr") + "' replay --device emulator '" + recording.trace + "'";
  EXPECT_THAT(run({"script", "-qec", command, "/dev/null"}).out,
              testing::ContainsRegex("Dispatch [0-9]+ of 42, 0:[0-9:]+ left"));
}

TEST(MinimizeCommand, KeepsAWaitThatNothingCanSatisfy) {
  const Recording recording(scenario("fault_stuck_wait"), {"--timeout", "1.5"});
  const std::string output = recording.folder / "small.hsarr";
  ASSERT_EQ(minimize(recording, output).status, 0);
  EXPECT_EQ(replay(output).status, 4);
}

TEST(MinimizeCommand, RetriesAFlakyTestOfTheUsers) {
  const Recording recording(workload("use_after_free", "faulty"));
  const std::string output = recording.folder / "small.hsarr", flag = recording.folder / "flag";
  const std::string every_other_time = "if rm '" + flag + "'; then '" + built("bin/hsarr") +
                                       "' info \"$1\" --json | grep -q 'attach('; else touch '" + flag + "'; false; fi";
  const RunResult result = minimize(recording, output, {"--test", every_other_time});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.json()["dispatches_after"], 1);
}

TEST(MinimizeCommand, KeepsTheBestSoFarWhenInterrupted) {
  const Recording recording(workload("oob_chain", "faulty") + Arguments{"100"});
  const std::string output = recording.folder / "small.hsarr";
  // Passes once an output exists, but first interrupts the hsarr that runs it.
  const std::string test = "if [ -e '" + output + "' ]; then kill -INT $PPID; sleep 5; fi; '" + built("bin/hsarr") +
                           "' replay \"$1\" --device emulator; [ $? = 3 ]";
  const RunResult result = minimize(recording, output, {"--test", test, "--retries", "0"});
  EXPECT_EQ(result.status, 130) << result;
  EXPECT_EQ(replay(output).status, 3);
}

TEST(MinimizeCommand, FindsWhatDiffersBetweenTwoRuntimes) {
  const Recording recording({built("tests/programs/subject"), "chain", std::to_string(planted::kWrongKernel)});
  const std::string output = recording.folder / "small.hsarr", broken = built("tests/programs/regressions");
  const RunResult result = minimize(recording, output, {"--against", broken});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_LT(result.json()["dispatches_after"], result.json()["dispatches_before"]);
  EXPECT_NE(replay(output).json()["digest"], replay(output, {"--runtime", broken}).json()["digest"]);
}

TEST(Scrub, LeavesTheFaultAndNoneOfTheUsersText) {
  const std::string marker = "Tangerine-7781";
  const Recording recording({built("tests/programs/private_data"), marker}, {},
                            {.environment = {"AMD_LOG_MASK=" + marker}});
  const std::string plain = recording.folder / "plain.hsarr", scrubbed = recording.folder / "scrubbed.hsarr";
  ASSERT_EQ(minimize(recording, plain).status, 0);
  EXPECT_THAT(everything_in(plain), HasSubstr("AMD_LOG_MASK=" + marker));
  EXPECT_THAT(everything_in(plain), HasSubstr(marker + marker));

  const RunResult result = minimize(recording, scrubbed, {"--scrub"});
  ASSERT_EQ(result.status, 0) << result;
  for (const std::string& text :
       {marker.substr(0, 5), marker.substr(5), built("tests"), std::string("libhsa-runtime")}) {
    EXPECT_THAT(everything_in(scrubbed), Not(HasSubstr(text)));
  }
  EXPECT_THAT(result.json()["remains"].dump(), testing::AllOf(HasSubstr("gather("), HasSubstr("4 bytes of data")));
  EXPECT_EQ(replay(scrubbed).json()["reproduced"], true);
}

}  // namespace
}  // namespace hsarr::test
