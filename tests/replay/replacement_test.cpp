// `replay --code-object` says what it replaced, and is a match only if nothing about the file has gone unseen.
#include <gmock/gmock.h>

#include "tests/replay/rebuilt.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;

RunResult replay_with(const std::string& trace, const std::string& file, const Arguments& flags = {}) {
  return replay(trace, Arguments{"--code-object", rebuilt_file(file)} + flags);
}

RunResult run_with(const Arguments& scenario, const std::string& file) {
  const Recording recording(rebuilt(scenario));
  EXPECT_TRUE(passed(recording.result));
  return replay_with(recording.trace, file);
}

// The entries of one list of the report for the kernels with this in their names.
std::vector<nlohmann::json> listed(const RunResult& result, const char* list, const std::string& name) {
  const nlohmann::json report = result.json();
  std::vector<nlohmann::json> entries;
  for (const nlohmann::json& entry : report["replacement"][list]) {
    if (entry["kernel"].get<std::string>().find(name) != std::string::npos) entries.push_back(entry);
  }
  return entries;
}

TEST(Replacement, ThatChangesNothingThatRunsMatches) {
  for (const char* scenario : {"constants", "variable_by_address", "pointer_to_variable", "heap"}) {
    const RunResult result = run_with({scenario}, "new_kernels");
    EXPECT_TRUE(matched(result));
    EXPECT_GT(result.json()["replacement"]["compared_bytes"], 0);
  }
}

TEST(Replacement, WithAnotherSignatureIsNoMatch) {
  for (const char* scenario : {"signature", "unmangled_signature"}) {
    const RunResult result = run_with({scenario}, "new_kernels");
    EXPECT_TRUE(ended_as(result, "unsupported", 5));
    EXPECT_EQ(result.json()["failure"]["kind"], "not_replaced");
    EXPECT_EQ(listed(result, "not_replaced", "step").at(0)["status"], "other_signature");
    EXPECT_EQ(listed(result, "replaced", "amplify").at(0)["dispatches"], 1);
  }
}

TEST(Replacement, BringsItsInitialisersEvenToATrimmedTrace) {
  const Recording recording(rebuilt({"constants"}));
  const RunResult text =
      run_hsarr({"replay", recording.trace, "--device", "emulator", "--code-object", rebuilt_file("new_initialisers")});
  EXPECT_EQ(text.status, 1) << text;
  EXPECT_THAT(text.out, HasSubstr("replaced: the initial value of hsarr::programs::gains"));
  EXPECT_THAT(text.out, HasSubstr("replaced: hsarr::programs::amplify(int*)"));

  const std::string part = recording.folder / "part.hsarr";
  ASSERT_EQ(run_hsarr({"trim", recording.trace, "--dispatches", "1", "--device", "emulator", "-o", part}).status, 0);
  EXPECT_TRUE(ended_as(replay_with(part, "new_initialisers"), "diverged", 1));
}

TEST(Replacement, KeepsWhatTheHostStoredInAVariable) {
  EXPECT_TRUE(matched(run_with({"constants_set_by_host"}, "new_initialisers")));
}

TEST(Replacement, CallsItsOwnFunctionsThroughATable) {
  EXPECT_TRUE(ended_as(run_with({"function_table"}, "new_kernels"), "diverged", 1));
}

TEST(Replacement, IsHeldToTheOriginalWhereTheProgramNeverLooked) {
  for (const char* ending : {"left", "freed", "overwritten", "indirect"}) {
    const RunResult result = run_with({"unread", ending}, "new_kernels");
    EXPECT_TRUE(ended_as(result, "diverged", 1));
    EXPECT_THAT(result.json()["failure"]["kernel"].get<std::string>(), HasSubstr("fill_")) << ending;
    EXPECT_EQ(result.json()["failure"]["offset"], 128) << ending;
  }
}

TEST(Replacement, IsNotBlamedForAnOutputThatTheOriginalVariesToo) {
  EXPECT_TRUE(ended_as(run_with({"unread_and_varying"}, "new_kernels"), "unverified", 0));
}

TEST(Replacement, TellsNamesakesApart) {
  const Recording recording(rebuilt({"namesakes"}));
  const RunResult own = replay_with(recording.trace, "rebuilt");
  EXPECT_TRUE(matched(own));
  EXPECT_EQ(listed(own, "replaced", "mark").size(), 2U);

  const RunResult first = replay_with(recording.trace, "new_kernels");
  EXPECT_EQ(first.json()["failure"]["offset"], 0) << first;
  const nlohmann::json other = listed(first, "not_replaced", "mark").at(0);
  EXPECT_EQ(other["status"], "namesake");

  const RunResult ambiguous = replay_with(recording.trace, "new_namesake");
  EXPECT_EQ(ambiguous.status, 2) << ambiguous;
  EXPECT_THAT(ambiguous.err, HasSubstr("--in-place-of"));
  const RunResult second = replay_with(recording.trace, "new_namesake", {"--in-place-of", other["code_object"].dump()});
  EXPECT_EQ(second.json()["failure"]["offset"], 4) << second;
  EXPECT_THAT(second.json()["failure"]["message"].get<std::string>(), HasSubstr("got 0x0000000b"));
}

}  // namespace
}  // namespace hsarr::test
