// Traces of every released format version open and replay as they did. tests/traces/README.md says how to add some.
#include <filesystem>

#include "format/layout.h"
#include "tests/e2e/recording.h"

namespace hsarr::test {
namespace {

TEST(StoredTraces, OfEveryVersionStillReplay) {
  for (uint32_t version = 1; version <= layout::kVersion; ++version) {
    const std::filesystem::path folder = source("tests/traces/v" + std::to_string(version));
    const auto expected = nlohmann::json::parse(read_file(folder / "expected.json"));
    ASSERT_FALSE(expected.empty());
    for (const auto& [name, fields] : expected.items()) {
      SCOPED_TRACE(name);
      const nlohmann::json info = run_hsarr({"info", "--json", folder / name}).json();
      const Arguments peer =
          fields.contains("peer") ? Arguments{folder / fields["peer"].get<std::string>()} : Arguments{};
      const nlohmann::json result = replay(folder / name, peer).json();
      EXPECT_EQ(info["format_version"], version);
      for (const auto& [field, value] : fields["info"].items()) EXPECT_EQ(info[field], value) << field;
      for (const auto& [field, value] : fields["replay"].items()) EXPECT_EQ(result[field], value) << field;
    }
  }
}

}  // namespace
}  // namespace hsarr::test
