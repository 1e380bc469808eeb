#include "replay/verify/tolerance.h"

#include <cmath>

#include "format/trace_writer.h"
#include "tests/replay/rebuilt.h"

namespace hsarr::test {
namespace {

using enum replay::FloatType;

template <typename T>
double error_between(replay::FloatType type, const std::vector<T>& expected, const std::vector<T>& actual) {
  const auto bytes = [](const std::vector<T>& values) {
    return ByteView(reinterpret_cast<const uint8_t*>(values.data()), values.size() * sizeof(T));
  };
  return replay::largest_error(type, 0x1000, bytes(expected), bytes(actual));
}

TEST(Tolerance, MeasuresTheLargestRelativeErrorInEachType) {
  EXPECT_EQ(error_between<uint16_t>(f16, {0x3c00, 0x4000}, {0x3c01, 0x4400}), 0.5);
  EXPECT_EQ(error_between<uint16_t>(bf16, {0xbf80}, {0xbf81}), 1.0 / 129);
  EXPECT_EQ(error_between<float>(f32, {1, 0.0F, 3}, {1, -0.0F, 4}), 0.25);
  EXPECT_EQ(error_between<double>(f64, {8}, {7}), 0.125);
}

TEST(Tolerance, NeverEquatesSmallIntegers) {
  for (const replay::FloatType type : replay::kFloatTypes) {
    for (const auto& [before, after] : {std::pair{-1, -1'000'000}, {-2, -3}, {20'000, 20'001}, {-20'000, -20'001}}) {
      EXPECT_EQ(error_between(type, std::vector(64, before), std::vector(64, after)), INFINITY)
          << name(type) << " " << before;
    }
  }
  EXPECT_EQ(error_between<int64_t>(f64, {1'000'000}, {1'000'001}), INFINITY);
  EXPECT_EQ(error_between<int16_t>(f16, {-1}, {-2}), INFINITY);
  EXPECT_EQ(error_between<uint32_t>(f32, {0x3f800000, 5000}, {0x3f800000, 5001}), INFINITY);
}

TEST(Tolerance, EquatesOnlyTheNansThatArithmeticMakes) {
  EXPECT_EQ(error_between<uint32_t>(f32, {0x7fc00000}, {0xffc00000}), 0);
  EXPECT_EQ(error_between<uint16_t>(f16, {0x7e00}, {0xfe00}), 0);
  EXPECT_EQ(error_between<uint32_t>(f32, {0x7fc00000}, {0x7fffffff}), INFINITY);
  EXPECT_EQ(error_between<float>(f32, {INFINITY}, {-INFINITY}), INFINITY);
  EXPECT_EQ(error_between<uint16_t>(f16, {0x7bff}, {0x7c00}), INFINITY);
}

TEST(Tolerance, AppliesToFloatsThatFadeIntoSubnormals) {
  EXPECT_EQ(error_between<uint32_t>(f32, {0x00900000, 1023}, {0x00900000, 1024}), 1.0 / 1024);
}

RunResult replay_new_kernels(const std::string& trace, const std::string& tolerance) {
  return replay(trace, {"--code-object", rebuilt_file("new_kernels"), "--tolerance", tolerance});
}

// Calls edit(writer, event, trace) for each check.
template <typename Edit>
std::string with_checks_edited(const Recording& recording, Edit edit) {
  const std::string path = recording.folder / "edited.hsarr";
  TraceReader trace(recording.trace);
  TraceWriter writer(path);
  for (const Event event : trace.events()) event.isCheck() ? edit(writer, event, trace) : writer.copy(event, trace);
  writer.finish();
  return path;
}

TEST(Tolerance, ReachesTheLastOfManyResultsFromAnotherGpu) {
  const Recording recording(rebuilt({"floats", "33"}));
  const std::string rounded = with_checks_edited(recording, [](TraceWriter& writer, Event event, TraceReader& trace) {
    Bytes bytes = trace.read(event.getCheck().getExpected());
    bytes[0] ^= 1;
    writer.copy(event, trace,
                [&](schema::Event::Builder copy) { writer.store(copy.getCheck().initExpected(), bytes); });
  });
  EXPECT_TRUE(matched(replay(rounded, {"--tolerance", "f32:1e-6"})));
}

// Traces of earlier releases keep only the hashes of most results.
TEST(Tolerance, TakesHashedResultsFromTheOriginalKernels) {
  const Recording recording(rebuilt({"floats"}));
  const std::string hashed = with_checks_edited(recording, [](TraceWriter& writer, Event event, TraceReader&) {
    writer.add([&](schema::Event::Builder copy) { copy.setCheck(event.getCheck()); });
  });
  EXPECT_TRUE(matched(replay_new_kernels(hashed, "f32:1e-6")));
  EXPECT_TRUE(ended_as(replay_new_kernels(hashed, "f32:1e-9"), "diverged", 1));
}

TEST(Tolerance, CannotJudgeAHashThatNothingGives) {
  const Recording recording(rebuilt({"floats"}));
  const std::string hashed = with_checks_edited(recording, [](TraceWriter& writer, Event event, TraceReader&) {
    writer.add([&](schema::Event::Builder copy) {
      copy.setCheck(event.getCheck());
      copy.getCheck().getExpected().setHashLow(1);
    });
  });
  EXPECT_TRUE(ended_as(replay(hashed, {"--tolerance", "f32:1e-6"}), "unsupported", 5));
}

}  // namespace
}  // namespace hsarr::test
