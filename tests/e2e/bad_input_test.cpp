// Bad input gets a message that names the cause, and the documented exit status.
#include <gmock/gmock.h>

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

}  // namespace
}  // namespace hsarr::test
