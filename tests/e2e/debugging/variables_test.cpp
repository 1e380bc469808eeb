// The variables of variables.hip, from each compiler. The right values follow from its source.

#include "tests/e2e/debugging/programs.h"

namespace hsarr::test {
namespace {

// Of thread 72 in workgroup 1, at the line [all].
const std::vector<std::pair<std::string, std::string>> kValues{{"thread", "72"},
                                                               {"index", "200"},
                                                               {"group", "11"},
                                                               {"wide", "858993459400"},
                                                               {"scaled", "50"},
                                                               {"point.x", "-72"},
                                                               {"point.is_set", "true"},
                                                               {"point.weight", "73.5"},
                                                               {"seven", "7"},
                                                               {"kept", "{200, 201, 202}"},
                                                               {"total", "1330"},
                                                               {"staged[127]", "1255"},
                                                               {"scale", "0.25"},
                                                               {"letter", "100 'd'"},
                                                               {"job.origin", "{x = -3, is_set = false, weight = 1.5}"},
                                                               {"job.colour", "blue"},
                                                               {"job.mode", "5"},
                                                               {"job.bias", "-9"},
                                                               {"job.table[index]", "1200"},
                                                               {"counter", "41"}};

// What optimised code may have lost. The compilers keep all the rest.
std::set<std::string> lost_in(const VariablesBuild& build) {
  if (build.level == "O0") return {};
  std::set<std::string> lost{"group", "point.x"};
  if (build.clang == "22") lost = {"group", "wide", "scaled", "point.x", "point.is_set", "point.weight"};
  if (build.isa.starts_with("gfx1")) lost.insert("total");
  return lost;
}

class Variables : public testing::TestWithParam<VariablesBuild> {};

TEST_P(Variables, HaveTheirValuesOrAreOptimisedOut) {
  const Recording recording = GetParam().record();
  ASSERT_TRUE(passed(recording.result));
  Arguments commands{"break " + variables_line("all") + " workgroup 1 thread 72", "continue"}, answers;
  for (const auto& [name, value] : kValues) {
    commands.push_back("print " + name);
    answers.push_back("$" + std::to_string(answers.size() + 1) + " = " +
                      (lost_in(GetParam()).contains(name) ? "<optimized out>" : value) + "\n");
  }
  EXPECT_TRUE(says_in_order(debug(recording.trace, commands, GetParam().flags()), answers));
}

TEST_P(Variables, AreThoseOfEachFrameAndLane) {
  const Recording recording = GetParam().record();
  EXPECT_TRUE(says_in_order(
      debug(recording.trace,
            {"tbreak " + variables_line("inlined") + " thread 33", "continue", "backtrace", "print product", "up",
             "print -all index", "break " + variables_line("deepest") + " thread 33", "continue 3", "backtrace"},
            GetParam().flags()),
      {"#0  doubled (operand=33) at ", variables_line("inlined") + ", inlined", "#1  survey (out=0x",
       variables_line("call_inlined"), "$1 = 66\n", "$2 = {", "32, 33, 34,", "63}\n", "#0  sum_below (limit=0)",
       GetParam().level == "O0" ? "#1  sum_below (limit=1)" : "#1  sum_below (limit=<optimized out>)",
       variables_line("recursion"), "#2  sum_below", "#3  survey", variables_line("call")}));
}

std::vector<VariablesBuild> builds_of(const std::vector<std::pair<std::string, std::string>>& compilers_and_gpus) {
  std::vector<VariablesBuild> builds;
  for (const auto& [clang, isa] : compilers_and_gpus)
    builds.insert(builds.end(), {{clang, isa, "O0"}, {clang, isa, "O2"}});
  return builds;
}

INSTANTIATE_TEST_SUITE_P(, Variables, testing::ValuesIn(builds_of({{"15", "gfx90a"}, {"15", "gfx1030"}})),
                         testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Full, Variables,
                         testing::ValuesIn(builds_of({{"19", "gfx90a"},
                                                      {"19", "gfx1030"},
                                                      {"22", "gfx90a"},
                                                      {"22", "gfx1030"},
                                                      {"19", "gfx942"},
                                                      {"22", "gfx1100"},
                                                      {"22", "gfx1201"}})),
                         testing::PrintToStringParamName());

// Clang gives both the address 0.
TEST(LdsVariables, AreNotShownFromAnAddressThatMayBeWrong) {
  const RunResult result =
      debug(Recording(chain("stale_lds")).trace, {"break " + chain_line("stale_lds"), "continue", "print second"});
  EXPECT_THAT(result.err, testing::HasSubstr("does not say where in LDS"));
}

}  // namespace
}  // namespace hsarr::test
