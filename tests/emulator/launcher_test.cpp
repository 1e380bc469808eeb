#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <sstream>

#include "base/process.h"
#include "tests/e2e/recording.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hsarr::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// Installs hsarr under an awkward name, and gives the path of the program.
std::string install(const TemporaryDirectory& directory) {
  const fs::path prefix = directory / "my tööls";
  for (const char* file : {"bin/hsarr", "lib/hsarr/libhsarr-emulator.so"}) {
    fs::create_directories((prefix / file).parent_path());
    fs::copy_file(built(file), prefix / file);
  }
  return prefix / "bin/hsarr";
}

Arguments driver_test(const std::string& name) {
  return {built("tests/emulator/driver_test"), "--gtest_filter=" + name};
}

TEST(Emulate, ShowsRocminfoTheGpus) {
  const RunResult result = run_hsarr({"emulate", "--isa", "gfx1030", "--gpus", "2", "--", "sh", "-c", "rocminfo"});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("amdgcn-amd-amdhsa--gfx1030"));
  EXPECT_THAT(result.out, HasSubstr("Agent 3"));
}

TEST(Emulate, WorksForAnOrdinaryUserFromAnyFolderAndLeavesNoFiles) {
  const TemporaryDirectory directory, temporary;
  const RunResult result =
      run({install(directory), "emulate", "--", "rocminfo"},
          {.environment = {"TMPDIR=" + temporary.path()}, .directory = "/", .ordinary_user = true});
  EXPECT_THAT(result.out, HasSubstr("gfx90a")) << result;
  EXPECT_TRUE(fs::is_empty(temporary.path()));
}

TEST(Emulate, KeepsTheProgramsArgumentsAndStatus) {
  EXPECT_EQ(run_hsarr({"emulate", "--", "echo", "[a,b]", "--", "++", "", "--help"}).out, "[a,b] -- ++  --help\n");
  EXPECT_EQ(run_hsarr({"emulate", "--", "sh", "-c", "exit 7"}).status, 7);
  EXPECT_EQ(run_hsarr({"emulate", "--", "sh", "-c", "kill -KILL $$"}).status, 137);
}

TEST(Emulate, PassesSignalsOn) {
  const char* script = "trap 'exit 9' TERM; kill -TERM $PPID; while :; do sleep 0.01; done";
  EXPECT_EQ(run_hsarr({"emulate", "--", "sh", "-c", script}).status, 9);
}

TEST(Emulate, ExplainsBadUsage) {
  const auto expect_refusal = [](const Arguments& arguments, const char* message) {
    const RunResult result = run_hsarr(Arguments{"emulate"} + arguments);
    EXPECT_EQ(result.status, 2) << result;
    EXPECT_THAT(result.err, HasSubstr(message));
  };
  expect_refusal({}, "A program to run");
  expect_refusal({"--", "no-such-program"}, "'no-such-program': program not found");
  expect_refusal({"--isa", "gfx1", "--", "true"}, "gfx90a");
  expect_refusal({"--runtime", "/", "--", "true"}, "no libhsa-runtime64");
}

TEST(Emulate, WorksUnderALimitOnFileSize) {
  const RunResult result = run({"prlimit", "--fsize=65536", built("bin/hsarr"), "emulate", "--",
                                built("tests/emulator/driver_test"), "--gtest_filter=Copy.MovesARectangle"});
  EXPECT_THAT(result.out, HasSubstr("[  PASSED  ] 1 test")) << result;
}

TEST(Emulate, NamesTheKernelThatFaults) {
  const RunResult result = run_hsarr({"emulate", "--", built("tests/workloads/faulty/use_after_free")});
  EXPECT_EQ(result.status, 134) << result;
  EXPECT_THAT(result.err, testing::ContainsRegex("memory fault .* in kernel _Z.* at offset 0x.*global_"));
  EXPECT_THAT(result.err, HasSubstr("Memory access fault by GPU"));
}

TEST(Emulate, LogsItsSettingsRefusalsAndFaults) {
  const TemporaryDirectory directory;
  const std::string log = directory / "log";
  for (const char* test : {"Ioctl.AnUnknownOneIsRefused", "Memory.OnlyTheBasicDriverRefusesSvmCalls",
                           "Xnack.KeepsToTheProtectionOfAPage"}) {
    run_hsarr(Arguments{"emulate", "--"} + driver_test(test), {.environment = {"HSARR_LOG=" + log}});
  }
  for (const char* line :
       {"HSARR_EMULATOR_ISA=gfx90a", "emulator: refused ioctl 0x20: Operation not permitted",
        "emulator: ioctl 0x7e is unknown", "emulator: XNACK is on", "emulator: memory fault writing"}) {
    EXPECT_THAT(read_file(log), HasSubstr(line));
  }
}

TEST(Replay, GivesMemoryItsRecordedGrain) {
  for (const char* test :
       {"FloatAtomic.GivesZeroWhereItIsDropped", "FloatAtomic.FollowsThePoolOfALock",
        "FloatAtomic.FollowsThePoolOfALockWithSvm", "FloatAtomic.WorksOnManagedMemoryOnceThatIsCoarse"}) {
    const Recording recording(driver_test(test));
    EXPECT_EQ(recording.result.status, 0) << recording.result;
    for (const char* driver : {"basic", "current"}) {
      const RunResult result = replay(recording.trace, {"--driver", driver});
      ASSERT_TRUE(matched(result)) << test;
      EXPECT_EQ(result.json()["supplied_bytes"], 0) << test << result;
    }
  }
}

TEST(Replay, KeepsAnXnackTraceToMappedMemory) {
  const Recording recording(driver_test("Xnack.OpensPlainMemoryToKernels"), {}, {.environment = {"HSA_XNACK=1"}});
  const std::string log = recording.folder / "log";
  const RunResult result = run_hsarr({"replay", recording.trace, "--device", "emulator"},
                                     {.environment = {"HSARR_LOG=" + log, "HSARR_EMULATOR_ONLY_MAPPED_MEMORY=0"}});
  EXPECT_NE(result.status, 0) << result;
  for (const char* line : {"XNACK is on", "HSARR_EMULATOR_ONLY_MAPPED_MEMORY=1", "memory fault writing"}) {
    EXPECT_THAT(read_file(log), HasSubstr(line));
  }
}

TEST(Process, ATimeoutEndsTheDescendantsToo) {
  // cat ends only when the pipe has no writer left.
  const TemporaryDirectory directory;
  const std::string pipe = directory / "pipe";
  ASSERT_EQ(run({"mkfifo", pipe}).status, 0);
  hsarr::Process reader({.arguments = {"cat", pipe}});
  const hsarr::Exit exit = hsarr::run({.arguments = {"sh", "-c", "echo out; sleep 100 >\"$0\"; true", pipe},
                                       .capture_output = true,
                                       .timeout = hsarr::Seconds(1)});
  EXPECT_TRUE(exit.timed_out);
  EXPECT_EQ(exit.output, "out\n");
  EXPECT_TRUE(reader.wait_for(hsarr::Seconds(30)));
}

class NewerRuntime : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Full, NewerRuntime, testing::Values("6.1.0", "6.3.3"));

TEST_P(NewerRuntime, IsLoadedFromAFolderWithSpaces) {
  const TemporaryDirectory directory;
  const fs::path folder = directory / "a runtime";
  fs::create_directory(folder);
  for (const auto& file : fs::directory_iterator(runtime_directory(GetParam()))) {
    fs::create_symlink(file, folder / file.path().filename());
  }
  const RunResult result = run_hsarr({"emulate", "--runtime", folder, "--", "cat", "/proc/self/maps"});
  EXPECT_THAT(result.out, HasSubstr(fs::canonical(folder / "libhsa-runtime64.so.1").string())) << result;
}

TEST(FullRecording, DoesNotLetALiveRingBeFreed) {
  const Recording recording(driver_test("Memory.TheRingOfALiveQueueCannotBeFreed"), on_runtime("6.3.3"));
  EXPECT_THAT(recording.result.out, HasSubstr("[       OK ]")) << recording.result;
}

TEST_P(NewerRuntime, PassesTheDriverTests) {
  const std::string program = built("tests/emulator/driver_test");
  std::istringstream list(run({program, "--gtest_list_tests"}).out);
  int count = 0;
  for (std::string line, suite; std::getline(list, line);) {
    std::string name;
    std::istringstream(line) >> name;
    if (!line.starts_with(' ')) {
      suite = name;
      continue;
    }
    const std::string filter = std::string("--gtest_filter=").append(suite).append(name);
    const RunResult result = run_hsarr({"emulate", "--runtime", runtime_directory(GetParam()), "--", program, filter});
    EXPECT_EQ(result.status, 0) << result;
    count += result.out.find("[       OK ]") != std::string::npos;
  }
  EXPECT_GT(count, 30);
}

}  // namespace
}  // namespace hsarr::test
