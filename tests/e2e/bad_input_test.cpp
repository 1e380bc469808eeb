// Bad input gets a message that names the cause, and the documented exit status.
#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "format/layout.h"
#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

void expect_error(const RunResult& result, int status, const std::string& cause) {
  EXPECT_EQ(result.status, status) << result;
  EXPECT_THAT(result.err, testing::HasSubstr(cause)) << result;
}

void expect_unreadable(const std::string& path, const std::string& cause) {
  for (const char* command : {"replay", "info", "dump"}) {
    const RunResult result = run_hsarr({command, path});
    expect_error(result, 2, cause);
    expect_error(result, 2, path);
  }
}

void expect_unreadable_contents(const std::string& contents, const std::string& cause) {
  const TemporaryDirectory folder;
  write_file(folder / "t.hsarr", contents);
  expect_unreadable(folder / "t.hsarr", cause);
}

TEST(BadTrace, Missing) { expect_unreadable(TemporaryDirectory() / "t.hsarr", "No such file"); }

TEST(BadTrace, Folder) { expect_unreadable(TemporaryDirectory().path(), "not a"); }

TEST(BadTrace, Empty) { expect_unreadable_contents("", "empty"); }

TEST(BadTrace, Foreign) { expect_unreadable_contents(read_file(source("LICENSE")), "not an hsarr trace"); }

TEST(BadTrace, OfANewerFormat) {
  std::string contents = read_file(Recording(scenario("dispatch")).trace);
  ++contents[offsetof(layout::FileHeader, version)];
  expect_unreadable_contents(contents, "newer");
}

TEST(BadRecording, MissingProgram) {
  const Recording recording({"/no/such/program"});
  expect_error(recording.result, 2, "/no/such/program");
  EXPECT_TRUE(std::filesystem::is_empty(recording.folder.path()));
}

TEST(BadRecording, ProgramThatNeverStartsHsa) {
  const Recording recording({"true"});
  expect_error(recording.result, 125, "HSA");
  EXPECT_TRUE(std::filesystem::is_empty(recording.folder.path()));
}

TEST(BadRecording, MissingOutputFolderIsFoundBeforeTheProgramRuns) {
  const RunResult result =
      run_hsarr(Arguments{"record", "--device", "emulator", "-o", "/no/such/t.hsarr", "--"} + scenario("dispatch"));
  expect_error(result, 2, "/no/such");
  EXPECT_EQ(result.out, "");
}

TEST(BadReplay, CodeObjectThatIsNone) {
  expect_error(replay(Recording(scenario("dispatch")).trace, {"--code-object", source("LICENSE")}), 2, "LICENSE");
}

TEST(BadTrace, NameStaysText) { expect_error(run_hsarr({"info", "a\x1b[31m"}), 2, "a\\x1b[31m"); }

TEST(BadUsage, NamesTheMistakeAndTheNextStep) {
  expect_error(run_hsarr({"reply", "t"}), 2, "hsarr: there is no subcommand 'reply'; `hsarr --help`");
  expect_error(run_hsarr({"info"}), 2, "TRACE is required; see `hsarr info --help`");
  expect_error(run_hsarr({"record", "-o", "t", "true"}), 2, "-- PROGRAM");
  expect_error(run_hsarr({"extract", "t", "-o", ""}), 2, "--output '' is empty");
  expect_error(run_hsarr({"replay", "t", "--good-runtime", "/"}), 2, "no libhsa-runtime64");
}

TEST(BadUsage, AbsurdValues) {
  const std::vector<Arguments> commands{
      {"replay", "--timeout", "nan"}, {"replay", "--timeout", "inf"},   {"replay", "--timeout", "0"},
      {"replay", "--seed", "-1"},     {"replay", "--repeat", "0"},      {"replay", "--gpus", "17"},
      {"replay", "--watch", "-1"},    {"replay", "--watch", "0x10:0"},  {"replay", "--tolerance", "f32:inf"},
      {"replay", "--device", "cpu"},  {"extract", "--dispatch", "1.5"}, {"record", "--window", "-1"},
      {"trim", "--dispatches", "1-"}, {"test", "--threshold", "nan"},   {"test", "--shard", "3/2"}};
  for (const Arguments& command : commands) {
    expect_error(run_hsarr(command), 2, "hsarr: " + command[1] + " '" + command[2] + "' is ");
  }
}

TEST(Usage, ALeadingZeroIsNotOctal) {
  EXPECT_THAT(
      run_hsarr({"extract", source("tests/traces/v1/barrier_value.hsarr"), "-o", "x", "--dispatch", "0100"}).err,
      testing::HasSubstr("no dispatch 100:"));
}

TEST(BadOutput, NeverReplacesAnInput) {
  const Recording recording(scenario("dispatch"));
  const std::string &trace = recording.trace, other = recording.folder / "other", contents = read_file(trace);
  write_file(other, "# kept");
  const Arguments emulator{"--device", "emulator"};
  for (const Arguments& command : std::vector<Arguments>{{"replay", trace, "-o", trace},
                                                         {"replay", trace, "--code-object", other, "-o", other},
                                                         {"export", trace, "--format", "perfetto", "-o", trace},
                                                         {"test", trace, "--expect", other, "--save", other}}) {
    expect_error(run_hsarr(command + emulator), 2, "itself");
  }
  expect_error(run_hsarr(Arguments{"record", "-o", other} + emulator + Arguments{"--", other}), 2, "itself");
  expect_error(run_hsarr(Arguments{"test", "--save", trace, other} + emulator), 2, "is the name of a trace");
  EXPECT_EQ(read_file(trace), contents);
  EXPECT_EQ(read_file(other), "# kept");
}

TEST(BadOutput, FolderThatCannotBeMade) {
  for (const Arguments& command : {Arguments{"extract"}, Arguments{"export", "--format", "cpp"}}) {
    expect_error(run_hsarr(command + Arguments{source("tests/traces/v1/barrier_value.hsarr"), "-o", "/dev/null/x"}), 2,
                 "give -o a folder that you can write to");
  }
}

RunResult run_in_shell(const std::string& script, const RunOptions& options = {}) {
  return run({"bash", "-o", "pipefail", "-c", script, built("bin/hsarr"), source("tests/traces/v1")}, options);
}

TEST(BadOutput, FullDisk) {
  expect_error(run_in_shell(R"("$0" info "$1"/bar_loads.hsarr >/dev/full)"), 2, "cannot write to standard output");
}

TEST(BadOutput, ClosedPipeEndsQuietlyAndLeavesNoFiles) {
  const TemporaryDirectory temporary;
  const RunResult result = run_in_shell(R"("$0" test "$1"/[a-d]*.hsarr --device emulator --jobs 2 | read)",
                                        {.environment = {"TMPDIR=" + temporary.path()}});
  EXPECT_EQ(result.status, 128 + SIGPIPE) << result;
  EXPECT_EQ(result.err, "");
  EXPECT_TRUE(std::filesystem::is_empty(temporary.path()));
}

TEST(BadOutput, LeavesTheProgramsStatusAndSignalsAlone) {
  const std::string record = R"("$0" record --device emulator -o t -- )";
  const TemporaryDirectory folder;
  EXPECT_EQ(run_in_shell(record + "sh -c 'exit 7' 2>/dev/full", {.directory = folder.path()}).status, 7);
  EXPECT_EQ(run_in_shell(record + "sh -c 'kill -PIPE $$'", {.directory = folder.path()}).status, 128 + SIGPIPE);
}

}  // namespace
}  // namespace hsarr::test
