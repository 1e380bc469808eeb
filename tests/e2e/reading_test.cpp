// The commands that read traces, on recordings of real programs.

#include <gmock/gmock.h>

#include <filesystem>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

RunResult diff(const Recording& a, const Recording& b) { return run_hsarr({"diff", a.trace, b.trace, "--json"}); }

class TwoRecordings : public testing::TestWithParam<Arguments> {};

TEST_P(TwoRecordings, AreEqual) {
  const RunResult result = diff(Recording(GetParam()), Recording(GetParam()));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_GT(result.json().at("result_bytes"), 0);
}

Arguments fixed_race() { return workload("race", "faulty") + Arguments{"fixed"}; }

INSTANTIATE_TEST_SUITE_P(OfOneProgram, TwoRecordings,
                         testing::Values(workload("stream_pipeline"), fixed_race(), workload("host_threads"),
                                         workload("linked_list"), workload("symbols"), workload("zero_copy")),
                         [](const auto& info) { return fs::path(info.param[0]).filename().string(); });

TEST(RecordedDiff, NamesTheSeventhOfTenKernels) {
  const RunResult result = diff(Recording({built("tests/programs/ten_kernels")}, {"--checkpoints"}),
                                Recording({built("tests/programs/ten_kernels_changed")}, {"--checkpoints"}));
  ASSERT_EQ(result.status, 1) << result;
  const json differences = result.json().at("differences");
  ASSERT_EQ(differences.size(), 2) << result;
  for (const json& difference : differences) EXPECT_THAT(difference.at("kernel"), HasSubstr("stage<7u>"));
  EXPECT_THAT(differences[0].at("message"), HasSubstr("the kernel's code"));
  EXPECT_THAT(differences[1].at("message"), HasSubstr("at offset 400"));
}

TEST(RecordedDiff, ShowsAMissingBarrier) {
  const Arguments command = scenario("fault_missing_barrier");
  const RunResult result = diff(Recording(command + Arguments{"1"}), Recording(command + Arguments{"0"}));
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.out, HasSubstr("is ordered after dispatch 0 (mix_words) in A, but not in B"));
}

TEST(RecordedCheck, NamesEachFault) {
  for (const auto& [name, message] : std::vector<std::pair<std::string, std::string>>{
           {"fault_zero_dimensions", "setup gives 0 dimensions"},
           {"fault_uninitialised_field", "group_segment_size is 3452816845"},
           {"fault_null_kernarg", "kernarg_address is 0x0"},
           {"fault_stuck_wait", "to be 0 (it stays at 1)"},
           {"fault_wrong_doorbell", "holds 3 packets beyond its last doorbell"}}) {
    const RunResult result = run_hsarr({"check", Recording(scenario(name), {"--timeout", "2"}).trace});
    EXPECT_EQ(result.status, 1) << name;
    EXPECT_THAT(result.out, HasSubstr(message));
  }
}

TEST(RecordedExport, ThePageHasTheReplaysVerdict) {
  const Recording recording(workload("oob_chain", "faulty"));
  const std::string page = recording.folder / "a page.html";
  ASSERT_EQ(run_hsarr({"export", recording.trace, "--format", "html", "-o", page}).status, 0);
  EXPECT_THAT(read_file(page), AllOf(HasSubstr("Verdict: fault"), HasSubstr("failed as the recorded run did")));
}

TEST(RecordedExport, TheTimelineHasEachDispatchAndSparesTheTrace) {
  const Recording recording(workload("stream_pipeline"));
  EXPECT_EQ(run_hsarr({"export", recording.trace, "--format", "perfetto", "-o", recording.trace}).status, 2);
  const std::string timeline = recording.folder / "timeline.json";
  ASSERT_EQ(run_hsarr({"export", recording.trace, "--format", "perfetto", "-o", timeline}).status, 0);
  const json events = json::parse(read_file(timeline)).at("traceEvents");
  const auto is_finished_dispatch = [](const json& event) {
    return event.value("cat", "") == "dispatch" && event.at("args").value("finished", true);
  };
  EXPECT_EQ(std::ranges::count_if(events, is_finished_dispatch),
            run_hsarr({"info", recording.trace, "--json"}).json().at("dispatches"));
}

// The contents of the folder's files with this extension.
std::multiset<std::string> files_in(const std::string& folder, std::string_view extension) {
  std::multiset<std::string> contents;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == extension) contents.insert(read_file(entry.path()));
  }
  return contents;
}

TEST(RecordedExtract, GivesCodeAndADispatchsBuffersBeforeAndAfter) {
  const Recording recording({built("samples/vector_add")});
  const std::string out = recording.folder / "out";
  const RunResult result = run_hsarr({"extract", recording.trace, "-o", out, "--dispatch", "0", "--type", "f32"});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_TRUE(read_file(out + "/code/0.co") == read_file(built("samples/vector_add_kernel.gfx90a.co")));
  EXPECT_THAT(read_file(out + "/code/0.s"), AllOf(HasSubstr("vector_add:"), HasSubstr("v_add_f32")));

  const size_t count = files_in(out + "/after-0", ".bin").begin()->size() / sizeof(float);
  const auto ramp = [&](float first, float step) {
    std::vector<float> values;
    values.reserve(count);
    for (size_t i = 0; i < count; ++i) values.push_back(first + step * static_cast<float>(i));
    return std::string(reinterpret_cast<const char*>(values.data()), count * sizeof(float));
  };
  EXPECT_TRUE(files_in(out + "/before-0", ".bin") == (std::multiset{ramp(0, 1), ramp(0.5, 0), ramp(0, 0)}));
  EXPECT_TRUE(files_in(out + "/after-0", ".bin") == (std::multiset{ramp(0, 1), ramp(0.5, 0), ramp(0.5, 1)}));
  const std::string array = *files_in(out + "/before-0", ".npy").begin();
  EXPECT_THAT(array.substr(0, 128), AllOf(testing::StartsWith("\x93NUMPY"), HasSubstr("'<f4'"),
                                          HasSubstr("(" + std::to_string(count) + ",)")));
  EXPECT_TRUE(array.substr(128) == ramp(0, 0));

  EXPECT_THAT(run_hsarr({"extract", recording.trace, "-o", out, "--dispatch", "1"}).err,
              HasSubstr("there is no dispatch 1"));
}

TEST(RecordedExtract, StopsBeforeTheDispatchThatFails) {
  const Recording recording(workload("use_after_free", "faulty"));
  const RunResult result = run_hsarr({"extract", recording.trace, "-o", recording.folder / "out"});
  EXPECT_EQ(result.status, 0) << result;
  const std::string failing = replay(recording.trace).json().at("failure").at("dispatch").dump();
  EXPECT_FALSE(files_in(recording.folder / ("out/before-" + failing), ".bin").empty());
}

}  // namespace
}  // namespace hsarr::test
