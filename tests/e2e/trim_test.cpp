#include <gmock/gmock.h>

#include <filesystem>
#include <random>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;

uint64_t dispatch_count(const std::string& trace) { return run_hsarr({"info", trace, "--json"}).json()["dispatches"]; }

RunResult trim(const Recording& recording, const std::string& output, const std::string& range,
               const Arguments& flags = {}) {
  return run_hsarr(Arguments{"trim", recording.trace, "-o", output, "--dispatches", range, "--device", "emulator"} +
                   flags);
}

void expect_match(const Recording& recording, uint64_t first, uint64_t last, const std::string& dependencies) {
  const std::string output = recording.folder / "part.hsarr",
                    range = std::to_string(first) + "-" + std::to_string(last);
  const RunResult result = trim(recording, output, range, {"--dependencies", dependencies});
  ASSERT_EQ(result.status, 0) << result;
  const RunResult replayed = replay(output);
  EXPECT_TRUE(matched(replayed)) << result;
  EXPECT_EQ(replayed.json()["dispatches"], last - first + 1) << result;
}

// Ranges of one dispatch come by what it touched, and longer ones by its pointers, in turn.
void expect_random_ranges_match(const Arguments& program, int ranges) {
  const Recording recording(program);
  ASSERT_TRUE(passed(recording.result));
  const uint64_t count = dispatch_count(recording.trace);
  std::mt19937 random(1);
  for (int range = 0; range < ranges; ++range) {
    const uint64_t first = random() % count, last = range % 2 == 0 ? first : first + random() % (count - first);
    expect_match(recording, first, last, (range + 1) % 4 < 2 ? "accesses" : "pointers");
  }
}

class Trim : public testing::TestWithParam<std::string> {};
class FullTrim : public Trim {};

TEST_P(Trim, RandomRangesMatch) { expect_random_ranges_match(workload(GetParam()), 2); }
TEST_P(FullTrim, RandomRangesMatch) { expect_random_ranges_match(workload(GetParam(), "hip6"), 4); }

const auto kNameOfWorkload = [](const auto& test) { return test.param; };
INSTANTIATE_TEST_SUITE_P(, Trim, testing::Values("linked_list", "stream_pipeline", "symbols", "zero_copy"),
                         kNameOfWorkload);
INSTANTIATE_TEST_SUITE_P(, FullTrim,
                         testing::Values("device_printf", "histogram", "host_threads", "linked_list", "scratch",
                                         "sgemm", "stream_pipeline", "symbols", "wave_reduce", "zero_copy"),
                         kNameOfWorkload);

TEST(TrimCommand, ChecksCatchAChangedKernel) {
  const Recording recording({built("tests/programs/ten_kernels")});
  const std::string output = recording.folder / "part.hsarr";
  ASSERT_EQ(trim(recording, output, "6").status, 0);
  EXPECT_TRUE(matched(replay(output)));
  EXPECT_EQ(replay(output, {"--code-object", built("tests/programs/ten_kernels_changed")}).json()["outcome"],
            "diverged");
}

TEST(TrimCommand, TheFaultingDispatchAloneStillFaults) {
  const Recording recording(workload("oob_chain", "faulty") + Arguments{"100"});
  const std::string output = recording.folder / "part.hsarr";
  ASSERT_EQ(trim(recording, output, std::to_string(dispatch_count(recording.trace) - 1)).status, 0);
  EXPECT_EQ(replay(output).json()["reproduced"], true);
  EXPECT_LT(std::filesystem::file_size(output), std::filesystem::file_size(recording.trace));

  EXPECT_THAT(trim(recording, output, "5000-5001").err, HasSubstr("there is no dispatch 5001"));
  EXPECT_THAT(trim(recording, output, "3-2").err, HasSubstr("is no range"));
  EXPECT_THAT(trim(recording, recording.trace, "1").err, HasSubstr("is the trace itself"));
}

// The host answers the first kernel's `malloc` only after the second has been launched.
TEST(TrimCommand, TakesInAKernelThatWaitsForMemory) {
  const Recording recording(hip_scenario("device_malloc"));
  const std::string output = recording.folder / "part.hsarr";
  for (const char* dispatch : {"0", "1"}) {
    const RunResult result = trim(recording, output, dispatch, {"--timeout", "10"});
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_TRUE(matched(replay(output)));
  }
}

// Exports a trace, and builds the project as a user would.
struct Exported {
  explicit Exported(const std::string& trace) {
    for (const Arguments& step : {Arguments{built("bin/hsarr"), "export", trace, "--format", "cpp", "-o", project},
                                  Arguments{"cmake", "-S", project, "-B", project + "/build"},
                                  Arguments{"cmake", "--build", project + "/build"}}) {
      const RunResult result = test::run(step);
      EXPECT_EQ(result.status, 0) << result;
    }
  }
  RunResult run() const { return run_hsarr({"emulate", "--", project + "/build/reproducer"}); }

  const TemporaryDirectory folder;
  const std::string project = folder / "a projéct";
};

TEST(ExportCpp, SgemmPassesItsChecksUntilItsDataIsChanged) {
  const Exported exported(Recording(workload("sgemm")).trace);
  const RunResult result = exported.run();
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, testing::ContainsRegex(" [1-9][0-9]* checks passed, 0 failed"));

  for (const auto& file : std::filesystem::directory_iterator(exported.project + "/data")) {
    if (file.path().filename().string().starts_with("input")) write_file(file.path(), std::string(file.file_size(), 1));
  }
  EXPECT_EQ(exported.run().status, 1);
}

TEST(ExportCpp, AMinimisedFaultFaults) {
  const Recording recording(workload("oob_chain", "faulty") + Arguments{"20"});
  const std::string small = recording.folder / "small.hsarr";
  ASSERT_EQ(run_hsarr({"minimize", recording.trace, "-o", small}).status, 0);
  const RunResult result = Exported(small).run();
  EXPECT_EQ(result.status, 3) << result;
  EXPECT_THAT(result.out, HasSubstr("GPU memory fault, after 1 finished launches"));
}

}  // namespace
}  // namespace hsarr::test
