#include "tools/debugger/source_files.h"

#include <fmt/core.h>

#include <fstream>

#include "base/bytes.h"
#include "base/text.h"
#include "hsarr/error.h"

namespace hsarr::tools {
namespace {

namespace fs = std::filesystem;

// The path may be a stranger's, and name a device or a file in /proc, which has no size.
bool may_be_source(const fs::path& path) {
  constexpr uint64_t kLargestSource = 64 * kMiB;
  std::error_code missing;
  return fs::is_regular_file(path, missing) && fs::file_size(path, missing) - 1 < kLargestSource;
}

}  // namespace

void SourceFiles::add_folder(const fs::path& folder) {
  if (std::error_code missing; !fs::is_directory(folder, missing))
    throw Error(fmt::format("'{}' is no folder", folder.string()));
  folders_.insert(folders_.begin(), folder);
  lines_.clear();
}

std::optional<fs::path> SourceFiles::find(const std::string& recorded) const {
  for (const fs::path& folder : folders_) {
    if (&folder == &folders_.back() && may_be_source(recorded)) return fs::absolute(recorded).lexically_normal();
    for (size_t start = 0; start < recorded.size(); start = std::min(recorded.find('/', start), recorded.size()) + 1) {
      const fs::path candidate = folder / recorded.substr(start);
      if (recorded[start] != '/' && may_be_source(candidate)) return fs::absolute(candidate).lexically_normal();
    }
  }
  return std::nullopt;
}

const std::vector<std::string>& SourceFiles::lines_of(const std::string& recorded) {
  const auto [entry, is_new] = lines_.try_emplace(recorded);
  std::ifstream file(is_new ? find(recorded).value_or("") : "");
  for (std::string line; std::getline(file, line);) {
    if (line.ends_with('\r')) line.pop_back();
    if (entry->second.empty() && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    for (size_t tab = 0; (tab = line.find('\t', tab)) != line.npos;) line.replace(tab, 1, 8 - tab % 8, ' ');
    entry->second.push_back(printable(line));
  }
  return entry->second;
}

}  // namespace hsarr::tools
