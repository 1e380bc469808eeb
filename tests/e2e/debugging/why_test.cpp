// `hsarr why`, and the other commands that start from a value.

#include <filesystem>

#include "tests/e2e/debugging/programs.h"

namespace hsarr::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

json steps_of(const std::string& trace, const Arguments& flags = {}) {
  const RunResult result = run_hsarr(Arguments{"why", trace, "--json"} + flags);
  EXPECT_EQ(result.status, 0) << result;
  return result.status == 0 ? result.json()["steps"] : json::array();
}

// "kind line value" for each step that goes through memory or starts there.
Arguments outline_of(const json& steps) {
  Arguments outline;
  for (const json& step : steps) {
    const std::string kind = step["kind"], source = step["source"].is_null() ? "-" : step["source"];
    if (kind == "computation" || kind == "argument" || kind == "launch" || kind == "constant") continue;
    outline.push_back(kind + " " + source.substr(source.rfind('/') + 1) + " " +
                      (step["value"].is_null() ? "?" : step["value"].get<std::string>()));
  }
  return outline;
}

TEST(Why, NamesTheOneLaunchOfTenThousandThatStoredTheIndex) {
  const Recording recording(faulty("oob_chain") + Arguments{"10000"});
  std::set<int> dispatches;
  const json steps = steps_of(recording.trace);
  for (const json& step : steps) dispatches.insert(step["dispatch"].get<int>());
  EXPECT_THAT(dispatches, ElementsAre(5000, 9999));
  EXPECT_THAT(outline_of(steps),
              ElementsAre(testing::StartsWith("access oob_chain.hip:26 0x"), "load oob_chain.hip:26 -68719476719",
                          "store oob_chain.hip:22 -68719476719"));
  EXPECT_THAT(steps.dump(), HasSubstr("takes its argument arg2 = -1073741824"));
  EXPECT_THAT(run_hsarr({"replay", recording.trace}).out, HasSubstr("`hsarr why " + recording.trace + "`"));
}

void expect_whole_relay(const std::string& program, const Arguments& flags) {
  const Recording recording(chain("relay", "0", program), flags);
  const json steps = steps_of(recording.trace, flags + Arguments{"--address", printed_address(recording)});
  const auto at = [](const char* kind, const char* mark, const char* value) {
    return kind + (" " + chain_line(mark)) + " " + value;
  };
  Arguments outline = outline_of(steps);
  std::erase(outline, "copy - 5");  // HIP 6 uploads through a buffer of its own.
  EXPECT_THAT(outline, ElementsAre(at("store", "swap_neighbours", "38"), at("load", "swap_neighbours", "38"),
                                   at("store", "mirror", "38"), at("load", "mirror", "35"), at("store", "stage", "35"),
                                   at("load", "stage", "35"), "copy - 35", at("store", "scale_up", "35"),
                                   at("load", "scale_up", "5"), "upload - 5"));
  EXPECT_THAT(steps.dump(), testing::AllOf(HasSubstr("factor = 7"), testing::Not(HasSubstr("innocent"))));
  for (const json& step : steps)
    EXPECT_EQ(step["dispatch"].is_null(), step["kind"] == "copy" || step["kind"] == "upload") << step;
}

TEST(Why, GoesThroughKernelsLanesLdsAndACopyToTheUpload) {
  expect_whole_relay("hip5/chains", {});
  expect_whole_relay("hip5/chains", {"--isa", "gfx1030"});
}

TEST(FullWhy, DoesSoInUnoptimisedCodeAndOnNewerGpus) {
  expect_whole_relay("hip5/unoptimised_chains", {});
  for (const char* isa : {"gfx942", "gfx1151", "gfx1201"})
    expect_whole_relay("hip6/chains", Arguments{"--isa", isa} + on_runtime("6.3.3"));
}

TEST(Why, IsTheSameWhenTapesHaveToBeMadeAgain) {
  const Recording recording(chain("relay", "1"));
  EXPECT_EQ(steps_of(recording.trace, {"--history", "0"}), steps_of(recording.trace));
}

TEST(Why, TellsHowAValueBegan) {
  const Recording recording(chain("beginnings"));
  const auto last_step = [&](const char* offset) {
    return steps_of(recording.trace, {"--address", printed_address(recording) + offset}).back();
  };
  EXPECT_EQ(last_step("+0")["kind"], "unwritten");
  EXPECT_EQ(last_step("+256")["kind"], "fill");
  EXPECT_EQ(last_step("+512")["message"], "takes its argument value = 77");
  EXPECT_EQ(last_step("+900")["kind"], "unwritten");
}

TEST(Why, TakesBytesAsADispatchLeavesThem) {
  const Recording recording(chain("relay"));
  EXPECT_EQ(steps_of(recording.trace, {"--address", printed_address(recording), "--dispatch", "6"})[0]["value"], "9");
}

TEST(Why, FindsTheOneBadTermOfALongSum) {
  for (const auto& [argument, value] : {std::pair("0", "1e+30"), std::pair("1", "nan")}) {
    const Recording recording(chain("one_bad_term", argument));
    for (const char* offset : {"+0", "+4"}) {
      const Arguments outline =
          outline_of(steps_of(recording.trace, {"--address", printed_address(recording) + offset}));
      EXPECT_THAT(outline, testing::Contains("store " + chain_line("set_term") + " " + value)) << offset;
      EXPECT_LT(outline.size(), 40U);
    }
  }
}

TEST(Why, ShowsPackedFloatsOneByOne) {
  const Recording recording(chain("packed"));
  const Arguments outline = outline_of(steps_of(recording.trace, {"--address", printed_address(recording)}));
  EXPECT_THAT(outline, testing::IsSupersetOf({"store " + chain_line("store_halves") + " {3.25, 5.5}",
                                              "load " + chain_line("load_pair") + " {1.5, 2.5}",
                                              "load " + chain_line("load_pair") + " {0.25, 0.5}"}));
  EXPECT_THAT(outline, testing::Each(testing::Not(testing::StartsWith("unwritten"))));
}

TEST(Why, FollowsAMatrixProductToTheFactorsOfItsRow) {
  const Recording recording(chain("matrix"));
  const auto chain_of = [&](const char* offset) {
    return steps_of(recording.trace, {"--address", printed_address(recording) + offset}).dump();
  };
  EXPECT_THAT(chain_of("+4"), testing::AllOf(HasSubstr("loads nan from offset 148 "), HasSubstr("set_term")));
  EXPECT_THAT(chain_of("+0"), testing::AllOf(HasSubstr("stores 24"), testing::Not(HasSubstr("set_term"))));
}

TEST(Why, StartsAHangAtTheWordThatItPolls) {
  const Recording recording(chain("wrong_flag"), {"--timeout", "2"});
  EXPECT_THAT(outline_of(steps_of(recording.trace)),
              ElementsAre("load " + chain_line("await") + " 3", "store " + chain_line("scale_up") + " 3",
                          "load " + chain_line("scale_up") + " 1", "upload - 1"));
}

TEST(Why, SeesWhatTheHostWroteWhileTheKernelWaited) {
  const Recording recording(chain("late_payload"));
  EXPECT_THAT(outline_of(steps_of(recording.trace, {"--address", printed_address(recording)})),
              ElementsAre("store " + chain_line("after_await") + " 1235", "load " + chain_line("after_await") + " 1234",
                          "upload - 1234"));
}

// Under chaos the replay reads other stale bytes than the recording's zeros.
TEST(Why, StartsADivergenceAtTheFirstByteThatDiffers) {
  const Recording recording(chain("stale_lds"));
  const json steps = steps_of(recording.trace, {"--chaos", "1"});
  ASSERT_FALSE(steps.empty());
  EXPECT_THAT(steps[0]["source"].get<std::string>(), testing::EndsWith(chain_line("stale_lds")));
  EXPECT_THAT(steps.dump(), HasSubstr("nothing has written byte 4 of LDS"));
}

TEST(Why, SaysWhenThereIsNothingToFollow) {
  const Recording recording(chain("relay"));
  for (const auto& [flags, words] : std::vector<std::pair<Arguments, std::string>>{
           {{}, "the replay gives match"},
           {{"--address", "0x10"}, "is in no buffer"},
           {{"--address", "0x10", "--dispatch", "99"}, "there is no dispatch 99"},
           {{"--dispatch", "1"}, "give --address too"},
           {{"--device", "gpu"}, "needs the emulator"}}) {
    const RunResult result = run_hsarr(Arguments{"why", recording.trace} + flags);
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, HasSubstr(words));
  }
}

TEST(Why, IsInTheReport) {
  const Recording recording(chain("relay", "1"));
  ASSERT_EQ(run_hsarr({"export", recording.trace, "--format", "html", "-o", recording.folder / "page.html"}).status, 0);
  EXPECT_THAT(read_file(recording.folder / "page.html"), HasSubstr(chain_line("scale_up") + ": loads 268435456"));
}

TEST(MinimizeValue, KeepsOnlyTheWorkThatTheBytesDependOn) {
  for (const auto& [argument, value] :
       {std::pair("0", "38"), std::pair("1", "1879048195")}) {  // The second faults afterwards.
    const Recording recording(chain("relay", argument));
    const std::string small = recording.folder / "small.hsarr", address = printed_address(recording);
    const RunResult result = run_hsarr({"minimize", recording.trace, "--value", address, "-o", small, "--json"});
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_EQ(result.json()["dispatches_after"], 4);  // Three kernels, and HIP's for the copy.
    EXPECT_TRUE(matched(replay(small)));
    EXPECT_THAT(run_hsarr({"info", small}).out, testing::Not(HasSubstr("innocent")));
    EXPECT_EQ(steps_of(small, {"--address", address})[0]["value"], value);
    EXPECT_THAT(run_hsarr({"minimize", recording.trace, "--value", "0x10", "-o", small}).err,
                HasSubstr("in no buffer"));
  }
}

TEST(Extract, WritesEachArgumentsSliceOfAnArena) {
  const Recording recording(chain("arena"));
  const auto sizes_after = [&](const std::string& name, const Arguments& flags) {
    EXPECT_EQ(run_hsarr(Arguments{"extract", recording.trace, "--dispatch", "1", "-o", recording.folder / name} + flags)
                  .status,
              0);
    std::vector<uint64_t> sizes;
    for (const auto& file : std::filesystem::directory_iterator(recording.folder / (name + "/after-1"))) {
      if (file.path().extension() == ".bin") sizes.push_back(file.file_size());
    }
    return sizes;
  };
  EXPECT_THAT(sizes_after("slices", {}), ElementsAre(400, 400));
  EXPECT_EQ(read_file(recording.folder / ("slices/after-1/" + printed_address(recording) + ".bin")).substr(396),
            std::string("\x1e\0\0\0", 4));
  EXPECT_THAT(sizes_after("whole", {"--whole-buffers"}), ElementsAre(4 << 20));
}

}  // namespace
}  // namespace hsarr::test
