// `hsarr test`: finding traces, judging them, and reporting.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <pugixml.hpp>

#include "engine/regression/measurement.h"
#include "tests/e2e/regression/subject.h"

namespace hsarr::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class Corpus : public testing::Test {
 protected:
  std::string add(const std::string& name, planted::Words words = planted::kHealthy, const Arguments& flags = {}) {
    return record_passing(traces + "/" + name + ".hsarr", chain_of(words), flags);
  }

  void add_fault(const std::string& name) {
    fs::create_directories(traces);
    run_hsarr(
        recording_of(traces + "/" + name + ".hsarr", {built("tests/programs/hsa_scenarios"), "fault_null_kernarg"}));
  }

  RunResult test(const Arguments& flags = {}) {
    return run_hsarr(Arguments{"test", traces, "--device", "emulator"} + flags,
                     {.environment = {"DEAD_GPU_FILE=" + folder / "dead"}});
  }

  // The report's traces by name, without the extension.
  json verdicts(int status, const Arguments& flags = {}) {
    const RunResult result = test(flags + Arguments{"--json"});
    EXPECT_EQ(result.status, status) << result;
    json by_name = json::object();
    for (const json report = result.json(); const json& trace : report["traces"]) {
      by_name[fs::path(trace["name"].get<std::string>()).replace_extension().string()] = trace;
    }
    return by_name;
  }

  Arguments expecting(const std::string& text) {
    write_file(folder / "expect.txt", text);
    return {"--expect", folder / "expect.txt"};
  }

  pugi::xml_document junit_of(const Arguments& flags = {}) {
    test(flags + Arguments{"--junit", folder / "junit.xml"});
    pugi::xml_document document;
    EXPECT_TRUE(document.load_file((folder / "junit.xml").c_str()));
    return document;
  }

  const TemporaryDirectory folder;
  const std::string traces = folder / "traces é";
  const std::string baseline = folder / "baseline.json";
};

TEST_F(Corpus, PassesWhenEachTraceEndsAsRecorded) {
  add("deep/healthy");
  add_fault("crash");
  write_file(traces + "/notes.txt", "no trace");
  write_file(traces + "/._crash.hsarr", "left by macOS");
  fs::create_directory_symlink(traces, traces + "/deep/loop");

  const RunResult table = test();
  EXPECT_EQ(table.status, 0) << table;
  EXPECT_THAT(table.out, AllOf(HasSubstr("2 passed, 0 failed"), HasSubstr("libhsa-runtime64"), HasSubstr("emulator")));
  const json all = verdicts(0);
  EXPECT_EQ(all["deep/healthy"]["expected"], "match");
  EXPECT_EQ(all["deep/healthy"]["dispatches"], 3);
  EXPECT_EQ(all["crash"]["expected"], "fault");
  EXPECT_EQ(all["crash"]["reproduced"], true);
}

TEST_F(Corpus, NeedsAGpuUnlessToldOtherwise) {
  if (fs::exists("/dev/kfd")) GTEST_SKIP() << "this machine has one";
  const RunResult result = run_hsarr({"test", add("healthy")});
  EXPECT_EQ(result.status, 2) << result;
  EXPECT_THAT(result.err, HasSubstr("--device emulator"));
}

TEST_F(Corpus, FailsUnreadableTracesAndGoesOn) {
  const std::string whole = read_file(add("healthy"));
  write_file(traces + "/cut.hsarr", whole.substr(0, whole.size() - 1));
  write_file(traces + "/<text>\x1b\xff.hsarr", "not a trace");
  fs::create_symlink("gone", traces + "/dangling.hsarr");

  const RunResult result = test(expecting("cut fail") + Arguments{"--json"});
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.json()["passed"], 1) << result;
  EXPECT_EQ(result.json()["failed"], 3);
  EXPECT_THAT(test().out, Not(HasSubstr("\x1b")));

  const pugi::xml_document junit = junit_of();
  EXPECT_EQ(junit.select_nodes("//testsuite[@tests=4][@failures=3]/testcase/failure").size(), 3);
  EXPECT_TRUE(junit.select_node("//property[@name='runtime'][contains(@value, 'libhsa-runtime64')]"));
  EXPECT_TRUE(junit.select_node("//testcase[contains(@name, '<text>\\x1b\\xff')]"));
}

TEST_F(Corpus, FailsWhenNothingRan) {
  fs::create_directory(traces);
  write_file(baseline, "precious");
  EXPECT_EQ(test({"--save", baseline}).status, 1);
  EXPECT_EQ(read_file(baseline), "precious");
  EXPECT_TRUE(junit_of().select_node("//testsuite[@failures=1]//failure"));
  add("healthy");
  EXPECT_EQ(test({"--shard", "2/2"}).status, 1);
  EXPECT_EQ(test(expecting("healthy unsupported") + Arguments{"--isa", "gfx1030"}).status, 1);
}

TEST_F(Corpus, RefusesBadUsageBeforeReplaying) {
  add("healthy");
  write_file(baseline, "{\"traces\": 1}");
  for (const Arguments& flags : {Arguments{"--shard", "3/2"},
                                 {"--shard", "1/0"},
                                 {"--shard", "-1/2"},
                                 {"--shard", "1/2x"},
                                 {"--jobs", "0"},
                                 {"--baseline", baseline},
                                 {"--junit", folder / "no/such.xml"},
                                 {"--expect", folder / "none"},
                                 {folder / "missing"},
                                 {"--runtime", traces}}) {
    const RunResult result = test(flags);
    EXPECT_EQ(result.status, 2) << result;
    EXPECT_EQ(result.out, "");
  }
}

TEST_F(Corpus, ShardsCoverEachTraceOnce) {
  const std::string first = add("a");
  for (const std::string name : {"b", "c", "d", "e"}) fs::copy(first, traces + "/" + name + ".hsarr");
  const auto names = [&](const std::string& shard) {
    std::string text;
    for (const json all = verdicts(0, {"--shard", shard, "--jobs", "2"}); const auto& item : all.items())
      text += item.key();
    return text;
  };
  EXPECT_THAT((std::array{names("1/3"), names("2/3"), names("3/3"), names("0/3")}), ElementsAre("ad", "be", "c", "c"));
}

TEST_F(Corpus, ReportsAChangeFromTheExpectFileEitherWay) {
  add("known bug", planted::kShortDownload);
  add_fault("crash");
  EXPECT_EQ(test(expecting("known bug.hsarr diverged") + on_broken_runtime()).status, 0);

  const json all = verdicts(1, expecting("known bug.hsarr diverged\ncrash.hsarr pass"));
  EXPECT_THAT(all["known bug"]["problems"].dump(), HasSubstr("match, where line 1 of --expect says diverged"));
  EXPECT_THAT(all["crash"]["problems"].dump(), HasSubstr("fault, where line 2 of --expect says pass"));
}

TEST_F(Corpus, ReadsTheExpectFileAsPeopleWriteIt) {
  add("sub/bug #1");
  add("sub/other");
  for (const char* text :
       {"\xEF\xBB\xBF# known\r\n\r\n  other.hsarr\tHang  # why\r\n", "./sub/other: hang", "x pass\rother hang\r",
        "\"sub\\other.hsarr\",\"hang\",,\n", "sub/o* = hang", "* hang\n\"sub/bug*\" match"}) {
    const json all = verdicts(1, expecting(text));
    EXPECT_EQ(all["sub/other"]["expected"], "hang") << text;
    EXPECT_EQ(all["sub/bug #1"]["expected"], "match") << text;
  }
  EXPECT_EQ(verdicts(1, expecting("'bug #1.hsarr' hang # quoted"))["sub/bug #1"]["expected"], "hang");
  EXPECT_THAT(test(expecting("her hang")).err, HasSubstr("expect.txt:1: no trace is called 'her'"));
  for (const char* text : {"\nother.hsarr", "\nother hung", "other hang\nother match"}) {
    const RunResult result = test(expecting(text));
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr("expect.txt:2: "));
  }
}

TEST_F(Corpus, AWildcardReachesIntoFoldersOnlyIfThePatternNamesOne) {
  add("deep/er/other");
  EXPECT_EQ(verdicts(0, expecting("t* hang"))["deep/er/other"]["expected"], "match");  // As in "traces".
  EXPECT_EQ(verdicts(1, expecting("deep/*r.hsarr hang"))["deep/er/other"]["expected"], "hang");
}

TEST_F(Corpus, ExplainsAFailureAsReplayDoes) {
  add_fault("crash");
  const json failure = verdicts(0)["crash"]["failure"];
  EXPECT_TRUE(failure.contains("instruction")) << failure;
  EXPECT_EQ(failure,
            run_hsarr({"replay", traces + "/crash.hsarr", "--device", "emulator", "--json"}).json()["failure"]);
}

TEST_F(Corpus, ResultsAreAsReadableAsOtherFiles) {
  add("healthy");
  const Arguments expect = expecting("");
  ASSERT_EQ(test(expect + Arguments{"--save", baseline}).status, 0);
  EXPECT_EQ(fs::status(baseline).permissions(), fs::status(expect[1]).permissions());
}

TEST_F(Corpus, CatchesAndLocatesEachPlantedRegression) {
  add("download", planted::kShortDownload);
  add("healthy");
  add("kernel", planted::kWrongKernel);
  add("signal", planted::kLostSignal);
  add("slow", planted::kSlowKernel);
  add("status", planted::kChangedStatus);
  add("upload", planted::kShortUpload);
  const RunResult before = test({"--save", baseline, "--json"});
  ASSERT_EQ(before.status, 0) << before;
  EXPECT_EQ(test({"--baseline", baseline}).status, 0);

  const std::string good = fs::path(before.json()["runtime"].get<std::string>()).parent_path();
  const json all =
      verdicts(1, Arguments{"--baseline", baseline, "--timeout", "3", "--jobs", "2", "--good-runtime", good} +
                      on_broken_runtime());
  const auto problems = [&](const char* name) { return all[name]["problems"].dump(); };
  EXPECT_EQ(all["healthy"]["passed"], true) << problems("healthy");
  EXPECT_THAT(problems("download"), AllOf(HasSubstr("copy"), HasSubstr("offset 4600")));
  EXPECT_THAT(problems("upload"), AllOf(HasSubstr("copy"), HasSubstr("offset 4344")));
  EXPECT_TRUE(all["upload"]["failure"]["dispatch"].is_null());
  EXPECT_EQ(all["kernel"]["failure"]["dispatch"], 1);
  EXPECT_EQ(all["kernel"]["failure"]["kernel"], "mix_indirect");
  EXPECT_EQ(all["signal"]["outcome"], "hang");
  EXPECT_THAT(problems("signal"), AllOf(HasSubstr("copy"), Not(HasSubstr("no longer works"))));
  EXPECT_THAT(problems("status"), AllOf(HasSubstr("hsa_amd_queue_cu_set_mask"), HasSubstr("INVALID_QUEUE")));
  EXPECT_THAT(problems("slow"), AllOf(HasSubstr("slower: mix_indirect"), Not(HasSubstr("mix_words"))));
}

TEST_F(Corpus, StopsUsingAGpuThatAHangLeftDead) {
  add("a", planted::kDeadGpu);
  add("b");
  const json all = verdicts(1, Arguments{"--timeout", "1"} + on_broken_runtime() + expecting("a hang"));
  EXPECT_THAT(all["a"]["problems"].dump(), HasSubstr("the GPU no longer works: hsa_init failed"));
  EXPECT_THAT(all["b"]["problems"].dump(), HasSubstr("not run"));
}

TEST_F(Corpus, HoldsAFailureToItsBaselineEvenAfterAMove) {
  const std::string trace = add("old", planted::kShortDownload);
  EXPECT_EQ(test(Arguments{"--save", baseline} + on_broken_runtime()).status, 1);
  fs::rename(trace, traces + "/new.hsarr");
  EXPECT_EQ(test(Arguments{"--baseline", baseline} + on_broken_runtime()).status, 0);
  EXPECT_THAT(test({"--baseline", baseline}).out, HasSubstr("match, where the baseline has diverged"));
  EXPECT_EQ(test(Arguments{"--baseline", baseline} + expecting("new match")).status, 0);
}

TEST_F(Corpus, NoticesChangesThatLeaveTheOutcomeAlone) {
  add("chain", planted::kShortDownload);
  test(Arguments{"--save", baseline} + on_broken_runtime());
  const json saved = json::parse(read_file(baseline));
  for (const auto& [field, complaint] :
       {std::pair{"digest", "its results changed"}, {"failure", "fails in another way"}}) {
    json edited = saved;
    edited["traces"][0]["measurement"][field] = "other";
    write_file(baseline, edited.dump());
    EXPECT_THAT(test(Arguments{"--baseline", baseline} + on_broken_runtime()).out, HasSubstr(complaint));
  }
}

TEST(Measurement, NoticesMoreBytesComingFromTheTrace) {
  engine::Measurement fewer, more;
  fewer.add({.supplied_bytes = 4});
  more.add({.supplied_bytes = 8});
  EXPECT_THAT(changed_results(fewer, more, true), ElementsAre(HasSubstr("8 bytes came from the trace, up from 4")));
  EXPECT_THAT(changed_results(more, fewer, true), ElementsAre());
}

class ChangedKernel : public Corpus, public testing::WithParamInterface<Arguments> {};

TEST_P(ChangedKernel, IsNamedByReplay) {
  const std::string trace = record_passing(folder / "ten.hsarr", {built("tests/programs/ten_kernels")}, GetParam());
  const auto replay = [&](const char* code) {
    return run_hsarr({"replay", trace, "--device", "emulator", "--json", "--code-object", built(code)});
  };
  EXPECT_EQ(replay("tests/programs/ten_kernels").status, 0);
  const RunResult result = replay("tests/programs/ten_kernels_changed");
  EXPECT_EQ(result.status, 1) << result;
  const json failure = result.json()["failure"];
  EXPECT_EQ(failure["dispatch"], 6) << result;
  EXPECT_THAT(failure["kernel"].get<std::string>(), HasSubstr("stage<7u>"));
  EXPECT_THAT(failure["message"].get<std::string>(), HasSubstr("offset 400"));
}

INSTANTIATE_TEST_SUITE_P(WithAndWithoutCheckpoints, ChangedKernel,
                         testing::Values(Arguments{"--checkpoints"}, Arguments{}));

using FullCorpus = Corpus;

TEST_F(FullCorpus, RecordedOnTheOldestRuntimePassesOnTheNewer) {
  for (const auto& file : fs::directory_iterator(source("tests/workloads"))) {
    const std::string name = file.path().stem();
    if (file.path().extension() != ".hip") continue;
    record_passing(traces + "/" + name + ".hsarr", {built("tests/workloads/hip5/" + name)});
  }
  for (const char* version : {"6.1.0", "6.3.3"}) {
    const RunResult result = test({"--runtime", runtime_directory(version), "--json"});
    EXPECT_GE(result.json()["passed"], 14) << result;
    for (const json report = result.json(); const json& trace : report["traces"]) {
      EXPECT_EQ(trace["passed"], true) << trace["path"] << trace["problems"];
    }
    EXPECT_THAT(result.json()["runtime"].get<std::string>(), HasSubstr(version));
  }
}

}  // namespace
}  // namespace hsarr::test
