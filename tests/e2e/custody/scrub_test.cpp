// What `minimize --scrub` leaves of a code object.
#include <gmock/gmock.h>

#include <filesystem>

#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string code_in(const std::string& trace, const Arguments& flags) {
  const TemporaryDirectory folder;
  const RunResult result = run_hsarr(Arguments{"extract", trace, "-o", folder.path(), "--device", "emulator"} + flags);
  EXPECT_EQ(result.status, 0) << result;
  std::string code;
  for (const auto& file : std::filesystem::directory_iterator(folder / "code")) code += read_file(file.path());
  return code;
}

void expect_only_needed_code(const std::string& build, const Arguments& runtime) {
  const Recording recording({built("tests/e2e/custody/" + build + "/private_code")}, runtime);
  const std::string scrubbed = recording.folder / "scrubbed.hsarr";
  const RunResult result = run_hsarr(
      Arguments{"minimize", recording.trace, "-o", scrubbed, "--scrub", "--json", "--device", "emulator"} + runtime);
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(replay(scrubbed, runtime).json()["reproduced"], true);

  const std::string before = code_in(recording.trace, runtime), after = code_in(scrubbed, runtime);
  for (const char* text :
       {"UNNEEDED_TABLE", "UNNEEDED_VARIABLE", "UNNEEDED_STRING", "UNNEEDED_FORMAT", "UNNEEDED_AFTER", "unused_kernel",
        "unused_function", "unused_table", "unused_argument", "private_code.hip", "clang version"}) {
    EXPECT_NE(before.find(text), before.npos) << text;
    EXPECT_EQ(after.find(text), after.npos) << text;
  }
  EXPECT_EQ(after.find("UNNE"), after.npos);
  EXPECT_THAT(result.json()["remains"].dump(),
              testing::AllOf(HasSubstr("1 kernel: store_far("), HasSubstr("far_offset()"), HasSubstr("offsets"),
                             HasSubstr(R"(with the text \"afar\")"), Not(HasSubstr("unused"))));
}

TEST(ScrubbedCode, HoldsOnlyWhatTheFailureNeeds) { expect_only_needed_code("hip5", {}); }

TEST(FullScrubbedCode, HoldsOnlyWhatTheFailureNeeds) { expect_only_needed_code("hip6", on_runtime("6.3.3")); }

TEST(ScrubbedCode, StaysWholeAndIsListedIfTheFailureNeedsThat) {
  const Recording recording({built("tests/e2e/custody/hip5/private_code")});
  const std::string has_source_lines = built("bin/hsarr") + R"( replay "$1" --device emulator | grep private_code.hip)";
  const RunResult result = run_hsarr({"minimize", recording.trace, "-o", recording.folder / "scrubbed.hsarr", "--scrub",
                                      "--device", "emulator", "--retries", "0", "--test", has_source_lines});
  EXPECT_THAT(result.out, testing::AllOf(HasSubstr("unused_kernel("), HasSubstr("UNNEEDED_FORMAT"),
                                         HasSubstr("unused_table"), HasSubstr(".debug_line")))
      << result;
}

}  // namespace
}  // namespace hsarr::test
