// A trace that lacks part of its run can show a failure, but cannot pass.
#include <gmock/gmock.h>

#include "format/trace_writer.h"
#include "tests/replay/rebuilt.h"

namespace hsarr::test {
namespace {

void expect_inconclusive(const std::string& trace) {
  const RunResult result = replay(trace);
  EXPECT_TRUE(ended_as(result, "unverified", 2));
  EXPECT_EQ(result.json()["partial"], true);
  EXPECT_THAT(result.err, testing::HasSubstr("copy or record it again"));

  const std::string expectations = trace + ".txt";
  write_file(expectations, "* pass");
  const RunResult test = run_hsarr({"test", trace, "--device", "emulator", "--expect", expectations});
  EXPECT_EQ(test.status, 1) << test;
}

// Leaves the events, as far as they go, and loses how the program ended.
void copy_without_end(const std::string& stored, const std::string& to) {
  TraceReader trace(source("tests/traces/v1/" + stored));
  TraceWriter writer(to);
  for (const Event event : trace.events()) {
    writer.copy(event, trace, [](schema::Event::Builder copy) {
      if (copy.isEnd()) copy.getEnd().setHow(schema::End::How::LOST);
    });
  }
  writer.finish();
  std::filesystem::resize_file(to, std::filesystem::file_size(to) - 1);
}

TEST(PartialTrace, WhoseRecordingStoppedEarlyDoesNotPass) {
  const TemporaryDirectory folder;
  const std::string trace = folder / "stopped.hsarr";
  const RunResult recording = run(
      Arguments{"prlimit", "--fsize=3000000", built("bin/hsarr"), "record", "--device", "emulator", "-o", trace, "--"} +
      rebuilt({"floats", "16"}));
  ASSERT_EQ(recording.status, 125) << recording;
  expect_inconclusive(trace);
}

TEST(PartialTrace, ThatIsCutDoesNotPass) {
  const TemporaryDirectory folder;
  copy_without_end("async_copies.hsarr", folder / "cut.hsarr");
  expect_inconclusive(folder / "cut.hsarr");
}

TEST(PartialTrace, DoesNotHangWhereItBreaksOff) {
  const TemporaryDirectory folder;
  copy_without_end("fault_stuck_wait.hsarr", folder / "cut.hsarr");
  expect_inconclusive(folder / "cut.hsarr");
}

TEST(PartialTrace, StillShowsAFault) {
  const TemporaryDirectory folder;
  copy_without_end("fault_plain_pointer.hsarr", folder / "cut.hsarr");
  EXPECT_TRUE(ended_as(replay(folder / "cut.hsarr"), "fault", 3));
}

}  // namespace
}  // namespace hsarr::test
