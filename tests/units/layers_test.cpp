// Which folder may include which. docs/architecture.md has the same list.
#include <gmock/gmock.h>

#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "tests/support/files.h"

namespace hsarr::test {
namespace {

struct Include {
  std::string from, to;  // Files, by their paths from the root.
};

// Each may use those before it.
const std::vector<std::string> kLayers{"include",  "base",     "hsa",    "format",  "model", "capture",  "replay",
                                       "emulator", "analysis", "engine", "library", "tools", "packaging"};

// These run in other processes. All that the rest may know of them, and who may:
const std::map<std::string, std::set<std::string>> kDoors{{"capture/session.h", {"engine", "tools"}},
                                                          {"replay/request.h", {"analysis", "engine", "library"}},
                                                          {"replay/messages.h", {"engine"}},
                                                          {"replay/verify/tolerance.h", {"engine"}},
                                                          {"replay/memory/placement.h", {"engine"}},
                                                          {"emulator/settings.h", {"engine"}},
                                                          {"emulator/report.h", {"engine"}},
                                                          {"emulator/observers/accesses.h", {"engine"}},
                                                          {"emulator/isa/decode/inspect.h", {"tools"}},
                                                          {"emulator/playback/player.h", {"engine"}},
                                                          {"emulator/playback/lineage.h", {"engine"}}};

std::string layer_of(const std::string& file) { return file.substr(0, file.find('/')); }
std::string folder_of(const std::string& file) { return file.substr(0, file.rfind('/')); }

bool is_allowed(const Include& include) {
  const std::string from = layer_of(include.from), to = layer_of(include.to);
  if (from == to) return true;
  if (to == "capture" || to == "replay" || to == "emulator") {
    return kDoors.contains(include.to) && kDoors.at(include.to).contains(from);
  }
  if (from == "emulator" && (to == "format" || to == "model")) return false;  // It knows nothing of traces.
  if (to == "include" && include.to != "include/hsarr/error.h") return from == "library";
  return std::ranges::find(kLayers, to) < std::ranges::find(kLayers, from);
}

// The folders that are left once those that use no remaining one have been taken away.
std::set<std::string> folders_in_or_above_circles(const std::vector<Include>& includes) {
  std::map<std::string, std::set<std::string>> uses;
  for (const auto& [from, to] : includes) {
    if (folder_of(from) != folder_of(to)) uses[folder_of(from)].insert(folder_of(to));
  }
  const auto is_leaf = [&](const auto& entry) {
    return std::ranges::none_of(entry.second, [&](const std::string& used) { return uses.contains(used); });
  };
  while (std::erase_if(uses, is_leaf) != 0) continue;
  std::set<std::string> folders;
  for (const auto& [folder, used] : uses) folders.insert(folder);
  return folders;
}

std::vector<Include> all_includes() {
  const std::string opening = "#include \"";
  std::vector<Include> includes;
  for (const std::string& layer : kLayers) {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(source(layer))) {
      if (entry.path().extension() != ".h" && entry.path().extension() != ".cpp") continue;
      const std::string from = layer + entry.path().string().substr(source(layer).size());
      std::istringstream lines(read_file(entry.path()));
      for (std::string line; std::getline(lines, line);) {
        if (!line.starts_with(opening)) continue;
        const std::string to = line.substr(opening.size(), line.rfind('"') - opening.size());
        const bool is_embedded_text = to.ends_with(".inc");
        if (to.find('/') == to.npos || is_embedded_text) continue;
        includes.push_back({from, to.starts_with("hsarr/") ? "include/" + to : to});
      }
    }
  }
  return includes;
}

TEST(Layers, EachFolderIncludesOnlyWhatItMay) {
  const std::vector<Include> includes = all_includes();
  ASSERT_GT(includes.size(), 500U);
  for (const Include& include : includes)
    EXPECT_TRUE(is_allowed(include)) << include.from << " includes " << include.to;
}

TEST(Layers, NoFoldersIncludeEachOtherInACircle) {
  EXPECT_THAT(folders_in_or_above_circles(all_includes()), testing::IsEmpty());
}

TEST(Layers, BreachesAreNoticed) {
  EXPECT_FALSE(is_allowed({"replay/session/session.cpp", "emulator/report.h"}));
  EXPECT_FALSE(is_allowed({"emulator/report.h", "format/event.h"}));
  EXPECT_FALSE(is_allowed({"model/walk.cpp", "analysis/wording.h"}));
  EXPECT_FALSE(is_allowed({"engine/replay/runner.cpp", "tools/printing/console.h"}));
  EXPECT_FALSE(is_allowed({"engine/replay/runner.cpp", "replay/session/session.h"}));
  EXPECT_FALSE(is_allowed({"base/file.cpp", "tests/support/files.h"}));
  EXPECT_THAT(folders_in_or_above_circles(
                  {{"a/x/1.h", "a/y/2.h"}, {"a/y/3.cpp", "a/4.h"}, {"a/5.cpp", "a/x/1.h"}, {"a/4.h", "b/6.h"}}),
              testing::ElementsAre("a", "a/x", "a/y"));
}

}  // namespace
}  // namespace hsarr::test
