// Recording a program that runs under gdb.
#include <gmock/gmock.h>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

Arguments under_gdb(const Arguments& command, const Arguments& first = {}) {
  return Arguments{"gdb", "-nx", "-batch", "-iex", "set auto-solib-add off"} + first +
         Arguments{"-ex", "run", "--args"} + command;
}

// By what gdb prints, since its status may be its own: gdb 13 now and then trips over threads that exit together.
testing::AssertionResult ran_through(const RunResult& gdb) {
  const auto says = [&](const char* words) { return gdb.out.find(words) != std::string::npos; };
  if (says("PASS ") && !says("SIG") && !says("exited with code")) return testing::AssertionSuccess();
  return testing::AssertionFailure() << gdb;
}

TEST(Debugger, IsNotStoppedByTheGuardAndSmallBuffersAreStillRecorded) {
  for (const char* name : {"bar_loads", "kernarg_in_vram", "global_variables", "svm_freed_unseen"}) {
    const Recording recording(under_gdb(scenario(name)), {"--driver", "current"});
    ASSERT_TRUE(ran_through(recording.result));
    EXPECT_THAT(recording.result.err, testing::Not(testing::HasSubstr("Under a debugger")));
    EXPECT_TRUE(matched(replay(recording.trace))) << name;
  }
}

TEST(Debugger, HidesStoresToLargeBuffersAndSaysHowToRecordThem) {
  const Recording unguarded(under_gdb(scenario("bar_stores")));
  ASSERT_TRUE(ran_through(unguarded.result));
  EXPECT_THAT(unguarded.result.err,
              testing::HasSubstr("set HSARR_KEEP_GUARD=1 and tell gdb `handle SIGSEGV nostop noprint`"));
  EXPECT_EQ(replay(unguarded.trace).json()["outcome"], "unsupported");

  const Recording guarded(under_gdb(scenario("bar_stores"), {"-ex", "handle SIGSEGV nostop noprint"}), {},
                          {{"HSARR_KEEP_GUARD=1"}});
  ASSERT_TRUE(ran_through(guarded.result));
  EXPECT_TRUE(matched(replay(guarded.trace)));
}

TEST(Debugger, StopsAtTheProgramsOwnFault) {
  const RunResult gdb = Recording(under_gdb(scenario("segv_after_stores"))).result;
  EXPECT_THAT(gdb.out, testing::ContainsRegex("stores done.*received signal SIGSEGV"));
}

TEST(Debugger, MayAttachLater) {
  const Recording recording(scenario("debugger_attaches"));
  ASSERT_TRUE(ran_through(recording.result));
  EXPECT_TRUE(matched(replay(recording.trace)));
}

TEST(FullDebugger, RunsHipWithKernargsInVram) {
  const Arguments flags = on_runtime("6.3.3") + Arguments{"--isa", "gfx942"};
  const Recording recording(under_gdb(hip_scenario("graph", "hip6")), flags);
  ASSERT_TRUE(ran_through(recording.result));
  EXPECT_TRUE(matched(replay(recording.trace, flags)));
}

}  // namespace
}  // namespace hsarr::test
