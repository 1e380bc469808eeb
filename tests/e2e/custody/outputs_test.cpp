// What becomes of the files that -o names.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Outputs : public testing::Test {
 protected:
  // The script runs in the folder, where $H is hsarr, $R records, and $P is the program of scenarios.
  RunResult shell(const std::string& script) const {
    const std::string hsarr = built("bin/hsarr");
    return run({"bash", "-o", "pipefail", "-c", script},
               {.environment = {"H=" + hsarr, "R=" + hsarr + " record --device emulator", "P=" + scenario("")[0],
                                "TMPDIR=" + temporary.path()},
                .directory = folder.path()});
  }

  std::set<std::string> files() const {
    std::set<std::string> names;
    for (const auto& file : fs::directory_iterator(folder.path())) names.insert(file.path().filename());
    return names;
  }

  std::string outcome_of(const std::string& name) const { return replay(folder / name).json()["outcome"]; }
  std::string info(const std::string& name) const { return run_hsarr({"info", folder / name}).out; }

  void TearDown() override { EXPECT_TRUE(fs::is_empty(temporary.path())); }

  const TemporaryDirectory folder, temporary;
};

TEST_F(Outputs, TheTraceOfAFailedRunIsKept) {
  shell("$R -o t -- $P fault_plain_pointer");
  const std::string crash = read_file(folder / "t");
  EXPECT_THAT(shell("$R -o t -- $P fault_host_killed 6").err, HasSubstr("kept the earlier t as t.~1~"));
  EXPECT_THAT(shell("$R -o t -- $P dispatch").err, HasSubstr("kept the earlier t as t.~2~"));
  EXPECT_THAT(files(), ElementsAre("t", "t.~1~", "t.~2~"));
  EXPECT_EQ(read_file(folder / "t.~1~"), crash);
  EXPECT_THAT(info("t.~2~"), HasSubstr("SIGABRT"));
  EXPECT_EQ(outcome_of("t"), "match");
}

TEST_F(Outputs, BehindAScriptTooOnlyAFailedRunIsKept) {
  const RunResult healthy = shell(R"(touch t; for run in 1 2; do $R -o t -- sh -c '$P dispatch; true'; done)");
  EXPECT_THAT(healthy.err, Not(HasSubstr("kept")));
  EXPECT_THAT(files(), ElementsAre("t"));
  shell(R"($R -o t -- sh -c '$P fault_host_killed 6; true'; $R -o t -- $P dispatch)");
  EXPECT_THAT(files(), ElementsAre("t", "t.~1~"));
}

TEST_F(Outputs, AFileThatIsNoTraceIsNotReplaced) {
  for (const char* name : {"notes", "notes0"}) write_file(folder / name, "my notes");
  const RunResult refused = shell("$R -o notes -- $P dispatch");
  EXPECT_EQ(refused.status, 2) << refused;
  EXPECT_EQ(refused.out, "");
  EXPECT_THAT(refused.err, HasSubstr("notes exists and is not a trace"));

  // This name is known only once the program runs.
  EXPECT_THAT(shell("$R -o notes%r -- $P dispatch").err, HasSubstr("notes0 belongs to another"));
  EXPECT_EQ(files().size(), 3U);
  for (const char* name : {"notes", "notes0"}) EXPECT_EQ(read_file(folder / name), "my notes");
}

TEST_F(Outputs, RecordersOnOneNameAllSurvive) {
  // In turn: the other starts and ends before this one's program, after it, and all run at once.
  shell(
      R"($R -o a.hsarr -- sh -c 'sleep 0.1; env -u LD_PRELOAD -u HSA_TOOLS_LIB $R -o a.hsarr -- $P dispatch; $P dispatch'
           $R -o b.hsarr -- sh -c '$P dispatch; sleep 0.1; env -u LD_PRELOAD -u HSA_TOOLS_LIB $R -o b.hsarr -- $P dispatch'
           mkfifo go; exec 3<>go
           for rank in 0 1 2; do $R -o c.hsarr -- sh -c 'touch ready$0; read x <&3; $P dispatch' $rank & done
           until [ -e ready0 -a -e ready1 -a -e ready2 ]; do sleep 0.05; done
           sleep 0.1; printf '\n\n\n' >&3; wait; rm go ready?)");
  EXPECT_EQ(files().size(), 7U) << testing::PrintToString(files());
  for (const std::string& name : files()) EXPECT_EQ(outcome_of(name), "match") << name;
}

TEST_F(Outputs, ThePlainNameGoesToTheProcessThatMatters) {
  const RunResult after_helper = shell(R"($R -o a -- sh -c 'rocminfo; $P dispatch; rocminfo' >list)");
  EXPECT_EQ(outcome_of("a"), "match") << after_helper;
  shell(R"($R -o b -- sh -c '$P random; $P fault_plain_pointer; $P random')");
  EXPECT_EQ(outcome_of("b"), "fault");
  shell(R"($R -o c -- sh -c '$P dispatch; $P random')");
  EXPECT_THAT(info("c"), HasSubstr("hsa_scenarios random"));
  shell(R"($R -o d -- sh -c '$P random; $P fault_host_killed 6; exit $?')");
  EXPECT_THAT(info("d"), HasSubstr("fault_host_killed"));
  EXPECT_EQ(files().size(), 1U + 3 + 3 + 2 + 2);
}

struct Writer {
  std::string name;
  std::string command;  // Its output's name is to be appended.
  std::string start;    // Of what it writes.
};

class EachWriter : public Outputs, public testing::WithParamInterface<Writer> {};

TEST_P(EachWriter, WritesThroughALinkAPipeAndADescriptor) {
  const std::string command = GetParam().command;
  const RunResult result = shell(
      "$R -o good -- $P dispatch; $R -o bad -- $P fault_plain_pointer; set -e\n"
      "mkdir far; ln -s far/link link; ln -s linked far/link; ln -s /proc/self/fd/1 standard; mkfifo -m 600 pipe\n" +
      command + " link\n" + "cat pipe >piped & " + command + " pipe; wait\n" + "echo first >appended; " + command +
      " standard >>appended");
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_TRUE(fs::is_symlink(folder / "link") && fs::is_symlink(folder / "standard") && fs::is_fifo(folder / "pipe"));
  EXPECT_EQ(fs::status(folder / "pipe").permissions(), fs::perms::owner_read | fs::perms::owner_write);

  const std::string appended = read_file(folder / "appended");
  ASSERT_THAT(appended, testing::StartsWith("first\n"));
  write_file(folder / "printed", appended.substr(6));
  for (const char* name : {"far/linked", "piped", "printed"}) {
    const std::string contents = read_file(folder / name);
    EXPECT_THAT(contents, testing::StartsWith(GetParam().start)) << name;
    if (contents.starts_with('{')) {
      EXPECT_TRUE(nlohmann::json::accept(contents)) << name;
    } else {
      EXPECT_EQ(run_hsarr({"info", "--json", folder / name}).json()["complete"], true) << name;
    }
  }
}

const std::string kMagic = "\x89hsarr";

INSTANTIATE_TEST_SUITE_P(Commands, EachWriter,
                         testing::Values(Writer{"record", R"(r() { $R -o $1 -- sh -c '$P dispatch >&2'; }; r)", kMagic},
                                         Writer{"replay", "$H replay good --device emulator -o", kMagic},
                                         Writer{"trim", "$H trim good --device emulator --dispatches 0 -o", kMagic},
                                         Writer{"minimize", "$H minimize bad --device emulator --scrub -o", kMagic},
                                         Writer{"export", "$H export good --format perfetto -o", "{"},
                                         Writer{"test", "$H test good --device emulator --repeat 1 --save", "{"}),
                         [](const auto& test) { return test.param.name; });

TEST_F(Outputs, AStreamThatRefusesTheTraceDoesNotLoseIt) {
  const RunResult result = shell(R"(ln -s /proc/self/fd/3 read_only; $R -o read_only -- $P dispatch 3<&0
                                    status=$?; mv $TMPDIR/*/trace.hsarr . && rmdir $TMPDIR/*; exit $status)");
  EXPECT_EQ(result.status, 125) << result;
  EXPECT_THAT(result.err, HasSubstr("recorded " + temporary.path()));
  EXPECT_EQ(outcome_of("trace.hsarr"), "match");
}

}  // namespace
}  // namespace hsarr::test
