// Each bug of kernel_bugs.hip is named with its line, by every command that takes --check.

#include "tests/e2e/kernel_checks/builds.h"

namespace hsarr::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;

struct Bug {
  std::string name, kind, words;
  bool faults = false;
};

const std::vector<Bug> kBugs{{"one_byte_too_far", "bounds", "arg0 + 99, 0 bytes past the end of the 99-byte"},
                             {"freed_buffer", "bounds", "freed"},
                             {"into_the_neighbour", "bounds", "(arg0 at byte 8) + "},
                             {"loaded_pointer", "bounds", "0 bytes past the end of the 4096-byte"},
                             {"too_little_lds", "bounds", "the launch asked for 252 bytes"},
                             {"past_private_memory", "bounds", "of private memory"},
                             {"stack_overflow", "bounds", "stack overflow", true},
                             {"short_upload", "uninit", "at offset 64 of the 256-byte"},
                             {"unwritten_in_a_chain", "uninit", "reaches a result"},
                             {"unwritten_lds", "uninit", "byte 256 of LDS"},
                             {"unwritten_private_memory", "uninit", "of private memory"},
                             {"unwritten_branch", "uninit", "decides a branch"},
                             {"missing_barrier", "race", "no barrier"},
                             {"lanes_collide", "race", "a different value"},
                             {"in_place", "race", "another workgroup"},
                             {"no_fence", "race", "no release fence"},
                             {"two_streams", "race", "nothing orders them"},
                             {"early_return", "barrier", "thread 200"},
                             {"no_wait", "wait", "s_waitcnt"},
                             {"overflow", "inf", "dispatch 5 "},
                             {"division_by_zero", "inf", "v_div_fixup_f32"},
                             {"division_of_doubles", "inf", "v_div_fixup_f64"},
                             {"nan_in_the_data", "nan", "came in with the data, at offset 36"}};

std::string bug_line(const std::string& mark) { return marked_line("tests/e2e/kernel_checks/kernel_bugs.hip", mark); }

Recording record_bug(const std::string& name, const std::string& fixed = "0") {
  return Recording({kDefaultBuild.program("kernel_bugs"), name, fixed});
}

json finding_at(const json& findings, const Bug& bug) {
  const auto found = std::ranges::find_if(findings, [&](const json& finding) {
    return finding["kind"] == bug.kind && finding.value("line", json("")).dump().ends_with(bug_line(bug.name) + '"');
  });
  return found == findings.end() ? json() : *found;
}

void expect_named(const Bug& bug, const std::string& program, const Arguments& flags) {
  SCOPED_TRACE(bug.name);
  const RunResult result = replay(Recording({program, bug.name}, flags).trace, flags + kAllChecks);
  EXPECT_EQ(result.status, bug.faults ? 3 : 1) << result;
  const json finding = finding_at(result.json()["findings"], bug);
  ASSERT_FALSE(finding.is_null()) << result;
  EXPECT_THAT(finding["message"].get<std::string>(), HasSubstr(bug.words));
  if (const std::string other = bug_line(bug.name + " other"); !other.empty()) {
    EXPECT_THAT(finding["other"]["line"].get<std::string>(), EndsWith(other));
  }
  const RunResult fixed = replay(Recording({program, bug.name, "1"}, flags).trace, flags + kAllChecks);
  EXPECT_TRUE(matched(fixed));
  EXPECT_THAT(fixed.json()["hints"], IsEmpty());
}

using KernelBug = testing::TestWithParam<size_t>;
TEST_P(KernelBug, IsNamedWithItsLine) { expect_named(kBugs[GetParam()], kDefaultBuild.program("kernel_bugs"), {}); }
INSTANTIATE_TEST_SUITE_P(, KernelBug, testing::Range<size_t>(0, kBugs.size()),
                         [](const auto& info) { return kBugs[info.param].name; });

using FullKernelBugs = testing::TestWithParam<GpuBuild>;
TEST_P(FullKernelBugs, AreNamedOnOtherGpus) {
  for (const Bug& bug : kBugs) expect_named(bug, GetParam().program("kernel_bugs"), GetParam().flags());
}
INSTANTIATE_TEST_SUITE_P(, FullKernelBugs, kOtherBuilds, testing::PrintToStringParamName());

// There HIP's functions are called, and not inlined.
TEST(FullUnoptimisedBugs, AreNamedWithTheUsersLines) {
  for (Bug bug : kBugs) {
    if (bug.name == "no_fence") bug.words = "no acquire fence";  // Such code waits for every store.
    if (bug.name != "no_wait") expect_named(bug, kDefaultBuild.program("unoptimised_bugs"), {});
  }
}

TEST(KernelChecks, GiveAHintThatFailsNothingForAStalePointer) {
  const RunResult result = replay(record_bug("stale_pointer").trace, kAllChecks);
  EXPECT_TRUE(matched(result));
  EXPECT_FALSE(finding_at(result.json()["hints"], {"stale_pointer", "bounds"}).is_null()) << result;
  EXPECT_THAT(replay(record_bug("stale_pointer", "1").trace, kAllChecks).json()["hints"], IsEmpty());
}

TEST(KernelChecks, RunOnlyAsAskedAndAreMentionedOtherwise) {
  const Recording recording = record_bug("one_byte_too_far");
  EXPECT_TRUE(matched(replay(recording.trace, {"--check", "uninit,races,barriers,waits,nan,inf"})));
  EXPECT_THAT(run_hsarr({"replay", recording.trace, "--device", "emulator"}).out, HasSubstr("`--check all`"));
}

TEST(KernelChecks, SayWhereABufferWasFreed) {
  const json finding = replay(record_bug("freed_buffer").trace, kAllChecks).json()["findings"][0];
  EXPECT_THAT(finding["freed_from"].get<Arguments>(), testing::Contains(EndsWith(bug_line("freed_buffer free"))));
}

TEST(KernelChecks, FindAPacketWithNoFence) {
  for (const auto& [missing, words] :
       {std::pair("1", "no acquire fence"), std::pair("2", "release fence of system scope")}) {
    const RunResult result = replay(Recording(scenario("fence_scopes") + Arguments{missing}).trace, kAllChecks);
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.out, HasSubstr(words));
  }
  EXPECT_TRUE(matched(replay(Recording(scenario("fence_scopes")).trace, kAllChecks)));
}

TEST(Suppressions, SilenceFindingsByKernelFileOrLine) {
  const Recording recording = record_bug("missing_barrier");
  const auto replay_with = [&](const std::string& text) {
    write_file(recording.folder / "known", text);
    return replay(recording.trace, kAllChecks + Arguments{"--suppressions", recording.folder / "known"});
  };
  for (const std::string& text :
       Arguments{"races reversed", "\xEF\xBB\xBF# Known.\r\nRace: *versed*  # Why.\r\n", "* kernel_bugs.hip",
                 "race kernel_checks/" + bug_line("missing_barrier other")}) {
    const RunResult result = replay_with(text);
    EXPECT_TRUE(matched(result)) << text;
    EXPECT_THAT(result.out, HasSubstr("silenced 1 finding"));
  }
  for (const char* text : {"bounds reversed", "races reverse", "races kernel_bugs.hip:1", "races bugs.hip", ""})
    EXPECT_EQ(replay_with(text).status, 1) << text;
  const RunResult refused = replay_with("\nraces\n");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("known:2: 'races' is not"));
}

TEST(KernelChecks, WorkInMinimizeTestAndTheReport) {
  for (const char* name :
       {"one_byte_too_far", "unwritten_in_a_chain", "two_streams", "early_return", "no_wait", "overflow"}) {
    SCOPED_TRACE(name);
    const Bug& bug = *std::ranges::find(kBugs, name, &Bug::name);
    const Recording recording = record_bug(name);
    const std::string small = recording.folder / "small.hsarr", page = recording.folder / "page.html";
    const RunResult minimized = run_hsarr(Arguments{"minimize", recording.trace, "-o", small} + kAllChecks);
    ASSERT_EQ(minimized.status, 0) << minimized;
    const json report = replay(small, kAllChecks).json();
    EXPECT_FALSE(finding_at(report["findings"], bug).is_null()) << report;
    if (bug.name == "unwritten_in_a_chain") {
      EXPECT_LE(report["dispatches"], 3);
    }

    EXPECT_EQ(run_hsarr({"test", recording.trace, "--device", "emulator"}).status, 0);
    const RunResult tested = run_hsarr(Arguments{"test", recording.trace} + kAllChecks);
    EXPECT_EQ(tested.status, 1);
    EXPECT_THAT(tested.out, HasSubstr(bug_line(name)));
    EXPECT_EQ(run_hsarr(Arguments{"export", recording.trace, "--format", "html", "-o", page} + kAllChecks).status, 0);
    EXPECT_THAT(read_file(page), AllOf(HasSubstr(bug_line(name)), HasSubstr("Verdict: match, with ")));
  }
}

TEST(Fault, IsPlacedByItsArgumentWithItsOperands) {
  const json failure = replay(record_bug("wild_index").trace).json()["failure"];
  EXPECT_EQ(failure["argument"], "(arg0 at byte 8)") << failure;
  EXPECT_EQ(failure["argument_offset"], int64_t{4} << 30);
  EXPECT_THAT(failure["message"].get<std::string>(), HasSubstr("32-bit overflow"));
  EXPECT_THAT(failure["line"].get<std::string>(), EndsWith(bug_line("wild_index")));
  EXPECT_THAT(failure["operands"].get<Arguments>(), testing::Contains(EndsWith(failure["address"].get<std::string>())));
}

TEST(Fault, AfterAStackOverflowIsCalledThat) {
  EXPECT_THAT(replay(record_bug("stack_overflow").trace).json()["failure"]["message"].get<std::string>(),
              HasSubstr("stack overflow"));
}

TEST(Watch, GivesThreadAndLineAndPassesOverLeftovers) {
  const Recording recording = record_bug("watched");
  const std::string address = recording.result.out.substr(0, recording.result.out.find('\n'));
  const json findings = replay(recording.trace, {"--watch", address}).json()["findings"];
  ASSERT_EQ(findings.size(), 2U) << findings;  // The first buffer's upload, and the kernel.
  EXPECT_EQ(findings[1]["thread"], 7);
  EXPECT_THAT(findings[1]["line"].get<std::string>(), EndsWith(bug_line("two_streams other")));
}

TEST(Diff, SeesUploadsAndFenceScopes) {
  for (const char* size : {"1", "2"}) {
    const Arguments command{kDefaultBuild.program("kernel_bugs"), "other_input", size};
    const Recording a(command), again(command), b(command, {}, {.environment = {"OTHER_INPUT=1"}});
    EXPECT_EQ(run_hsarr({"diff", a.trace, again.trace}).status, 0);
    EXPECT_THAT(run_hsarr({"diff", a.trace, b.trace}).out,
                testing::ContainsRegex("^First difference in work: what .* differs at offset 38"));
  }
  const Recording fenced(scenario("fence_scopes")), bare(scenario("fence_scopes") + Arguments{"1"});
  EXPECT_THAT(run_hsarr({"diff", fenced.trace, bare.trace}).out,
              HasSubstr("acquire fence is system in A, and none in B"));
}

}  // namespace
}  // namespace hsarr::test
