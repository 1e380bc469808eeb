// `hsarr debug` from the command line.

#include "tests/e2e/debugging/programs.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;

// How a stop shows that line.
std::string at_line(const std::string& mark) { return "// [" + mark + "]\n"; }

TEST(Debug, StepsByLinesAndFramesInBothDirections) {
  const Recording recording = kUnoptimised.record();
  EXPECT_TRUE(says_in_order(debug(recording.trace, {"tbreak " + variables_line("exchange"), "continue", "next", "next",
                                                    "step", "print limit", "finish", "reverse-next", "reverse-step 2",
                                                    "reverse-finish", "reverse-next", "reverse-next"}),
                            {at_line("exchange"), at_line("call_inlined"), at_line("call"), "sum_below (limit=2)",
                             at_line("deepest"), "$1 = 2\n", "survey (", at_line("call"), at_line("call"), "doubled (",
                             "survey (", at_line("call_inlined"), at_line("call_inlined"), at_line("exchange")}));
}

TEST(Debug, StepsOnlyThroughTheLinesThatTheThreadTakes) {
  const Recording recording(chain("diverge"));
  for (const auto& [thread, taken, other] : {std::tuple("2", "even", "odd"), std::tuple("3", "odd", "even")}) {
    const RunResult result = debug(recording.trace, {"tbreak take_sides", "continue", std::string("thread ") + thread,
                                                     "next", "next", "next", "next", "next", "next"});
    EXPECT_TRUE(says_in_order(result, {at_line(taken)}));
    EXPECT_THAT(result.out, testing::Not(HasSubstr(at_line(other))));
  }
}

TEST(Debug, BreaksAtKernelsDispatchesAndAddressesAndComesBack) {
  const Recording recording(chain("relay"));
  EXPECT_TRUE(says_in_order(
      debug(recording.trace, {"break innocent_fill", "break dispatch 5", "break *scale_up+0x8 workgroup 2", "continue",
                              "continue", "continue 2", "continue", "continue", "continue", "reverse-continue 2",
                              "delete", "reverse-continue", "reverse-stepi"}),
      {"Breakpoint 1\n[dispatch 0 ",
       "Breakpoint 3\n[dispatch 1 (scale_up(int const*, int*, int)), workgroup 2, thread 0]",
       "Breakpoint 1\n[dispatch 4 ", "Breakpoint 2\n[dispatch 5 ", "Breakpoint 1\n[dispatch 6 ",
       "end of the replay.\nmatch", "digest: " + replay(recording.trace).json()["digest"].get<std::string>(),
       "Breakpoint 2\n[dispatch 5 ", "start of the replay", "start of the replay"}));
}

TEST(Debug, GoesFromAFaultBackToTheStoreThatCausedIt) {
  const Recording recording(faulty("oob_chain") + Arguments{"200"});
  EXPECT_TRUE(says_in_order(
      debug(recording.trace, {"continue", "print ((long *)arg2)[threadIdx.x]", "watch ((long *)arg2)[17]",
                              "reverse-continue", "info args", "continue", "continue", "why"}),
      {"fault: ", "[dispatch 199 (scatter", "thread 17]", "oob_chain.hip:26", "=> 0x", "global_store_dword",
       "$1 = -68719476719\n", "Old value = -68719476719\nNew value = 17\n", "[dispatch 100 (setEntry",
       "arg2 = -1073741824\n", "Old value = 17\nNew value = -68719476719\n", "fault: ", "\ndispatch 100 (setEntry"}));
}

TEST(Debug, WatchesLdsAndTheHostsWrites) {
  const Recording recording(chain("relay"));
  EXPECT_TRUE(says_in_order(
      debug(recording.trace, {"dispatch 5", "watch staged[200]", "continue", "x/2dw local#796", "x/2dw in + 199"}),
      {"Old value = 0\nNew value = 35\n", "ds_write_b32", "thread 200]", "local#0x31c:\t7\t35\n", ":\t7\t35\n"}));
  const RunResult scattered = debug(recording.trace, {"dispatch 8", "watch out[0]", "start", "continue"});
  EXPECT_TRUE(says_in_order(scattered, {"The host wrote there before this dispatch", "[dispatch 8 "}));
}

TEST(Debug, ShowsMemoryThatTheDispatchNeverTouches) {
  const Recording recording(chain("arena"));
  EXPECT_TRUE(says_in_order(
      debug(recording.trace, {"dispatch 1", "print in[500000]", "print *in@2", "continue", "print out[99]"}),
      {"$1 = 2\n", "$2 = {6, 6}\n", "$3 = 30\n"}));
}

TEST(Debug, ChoosesTheFocus) {
  const Recording recording = kUnoptimised.record();
  EXPECT_TRUE(says_in_order(
      debug(recording.trace,
            {"tbreak " + variables_line("store"), "continue", "thread 100", "print index", "workgroup 2", "print index",
             "print blockIdx", "info waves", "info registers exec", "list", "disassemble $pc,+1", "x/3dw &kept"}),
      {"workgroup 0, thread 100]", "$1 = 100\n", "workgroup 2, thread 100]", at_line("store"), "$2 = 356\n",
       "$3 = {x = 2, y = 0, z = 0}", "* 2            1     64-127     running", "exec   0xffffffffffffffff",
       "// [loop]", "=> 0x", "private#0x", ":\t356\t357\t358\n"}));
}

TEST(Debug, ShowsWhoWaitsInAHang) {
  const Recording recording(faulty("hang"), {"--timeout", "2"});
  EXPECT_TRUE(says_in_order(debug(recording.trace, {"continue", "info waves", "why"}),
                            {"hang: ", "hang.hip:", "Workgroup", "running", "the word that is polled"}));
}

TEST(Debug, StopsAtAFindingInTheRoundOfTheLoopThatMadeIt) {
  const Recording recording(chain("late_overrun"));
  EXPECT_TRUE(says_in_order(
      debug(recording.trace, {"continue", "stepi", "reverse-continue", "why", "continue"}, {"--check", "bounds"}),
      {"bounds: dispatch 0", at_line("sum_terms"), "bounds: dispatch 0", "about to read 0x", "in no buffer",
       "end of the replay"}));
}

TEST(Debug, WorksOnInstructionsWithoutDebugInformation) {
  const Recording recording(workload("sgemm"));
  const RunResult result = debug(recording.trace, {"continue", "reverse-step", "reverse-next", "step", "backtrace",
                                                   "info args", "info locals", "print $v0", "list"});
  EXPECT_TRUE(says_in_order(
      result, {"=> 0x", "s_endpgm", "=> 0x", "s_endpgm", "#0  ", "arg0 = ", "built with -g", "$1 = "}, 2));
  EXPECT_THAT(result.err, HasSubstr("`disassemble` shows the code"));
}

TEST(Debug, AnswersBadInputAndLosesNothing) {
  const Recording recording = kUnoptimised.record();
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"frobnicate", "no command 'frobnicate'"},
      {"re", "could be reverse-continue or"},
      {"set var index = 1", "cannot be changed"},
      {"info", "takes one of args"},
      {"info locals x", "takes no argument"},
      {"print", "write `print EXPRESSION`"},
      {"print index +", "ends where a value should"},
      {"print index = 2", "write =="},
      {"print nothing", "no variable 'nothing' here"},
      {"print *index", "points to nothing"},
      {"print job.nothing", "has no member"},
      {"print 1 / 0", "divides by zero"},
      {"print $v999", "no register v999"},
      {"print $9", "nothing has been printed"},
      {"print *(int *)8", "no memory at 0x8"},
      {"watch *out@99999999", "bytes can be watched"},
      {"print " + std::string(99, '('), "nested more than"},
      {"print " + std::string(5000, '1'), "characters at most"},
      {"print/q index", "is not a count, a format"},
      {"x/4w local#99999", "LDS ends at byte"},
      {"x/99999999999 out", "is not a count"},
      {"x", "write `x/COUNT ADDRESS`"},
      {"break nowhere", "in no kernel"},
      {"break other.hip:3", "no kernel of this replay has code"},
      {"break 9999", "or after it"},
      {"break survey if", "needs a condition"},
      {"break *1", "in no kernel"},
      {"break dispatch 7", "no dispatch 7"},
      {"watch index", "only global memory and LDS"},
      {"watch", "write `watch"},
      {"delete 1 9", "no breakpoint 9"},
      {"condition 1 ((", "ends where"},
      {"dispatch -1", "is not a dispatch's number"},
      {"workgroup 3", "has 3 workgroups"},
      {"thread 1,1", "has 128 threads"},
      {"frame 4", "numbered from 0 to 0"},
      {"down", "numbered from 0 to 0"},
      {"finish", "has no caller"},
      {"next x", "is not a count"},
      {"list 9999", "has only"},
      {"disassemble 4", "in no function"},
      {"why 1 + 1", "is kept nowhere"},
      {"directory /nowhere", "is no folder"},
      {"help \x1b[2J", "'\\x1b[2J'"}};
  Arguments commands{"break " + variables_line("store") + " if thread == 5", "continue"};
  for (const auto& [command, words] : mistakes) commands.push_back(command);
  const RunResult result = debug(recording.trace, commands + Arguments{"print index", "continue", "print index"});
  EXPECT_TRUE(says_in_order(result, {"$1 = 5\n", "$2 = 133\n"}, 2));
  std::istringstream lines(result.err);
  for (const auto& [command, words] : mistakes) {
    std::string line;
    std::getline(lines, line);
    EXPECT_THAT(line, HasSubstr(words)) << command;
  }
}

TEST(Debug, ReadsCommandsFromAFileAsAnEditorSavesIt) {
  const Recording recording = kUnoptimised.record();
  write_file(recording.folder / "commands", "\xEF\xBB\xBF# A note.\r\n\r\n  p  scale*2 \r\nquit\r\nprint 3\r\n");
  const RunResult result =
      run({"sh", "-c", R"("$0" debug "$1" <"$2")", built("bin/hsarr"), recording.trace, recording.folder / "commands"});
  EXPECT_TRUE(says_in_order(result, {"$1 = 0.5\n"}));
  EXPECT_THAT(result.out, testing::Not(HasSubstr("$2")));
}

TEST(Debug, HasLineEditingHistoryAndCtrlC) {
  const Recording recording(chain("long_dispatch", "5000"));
  const RunResult result = run({"python3", source("tests/e2e/debugging/type_at_prompt.py"), built("bin/hsarr"),
                                recording.trace, chain_line("churn")});
  EXPECT_EQ(result.status, 0) << result;
}

TEST(FullDebugAdapter, ServesARealClient) {
  const Recording survey = kUnoptimised.record(), relay(chain("relay", "1")), slow(chain("long_dispatch", "5000"));
  const std::string client = runtime_directory("6.3.3") + "/../../adapter-client";
  const RunResult result = run({client + "/bin/node", source("tests/e2e/debugging/drive_adapter.js"),
                                built("bin/hsarr"), survey.trace, relay.trace, slow.trace},
                               {{"NODE_PATH=" + client + "/node_modules"}});
  EXPECT_TRUE(passed(result));
}

TEST(DebugAdapter, AnswersWhatIsNoRequest) {
  const auto serve = [](const std::string& input) {
    return run({"sh", "-c", R"(printf '%s' "$1" | "$0" debug --dap)", built("bin/hsarr"), input});
  };
  const auto framed = [](const std::string& body) {
    return "Content-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
  };
  EXPECT_TRUE(says_in_order(
      serve(framed("{") + framed(R"({"command":7})") + framed(R"({"command":"next"})") +
            framed(R"({"command":"launch","arguments":{"trace":"/nowhere"}})") + framed(R"({"command":"initialize"})")),
      {"has no request", "not as the protocol has it", "`launch` comes first", "/nowhere", "supportsStepBack"}));
  EXPECT_THAT(serve("help\n").err, HasSubstr("--dap is for an editor"));
  EXPECT_THAT(serve("Content-Length: 99999999999\r\n\r\n").err, HasSubstr("bytes at most"));
}

}  // namespace
}  // namespace hsarr::test
