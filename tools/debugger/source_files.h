#pragma once

// The source files that a trace's debug information names, as far as this machine has them.

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hsarr::tools {

class SourceFiles {
 public:
  // Any ending of a recorded path is then sought there.
  void add_folder(const std::filesystem::path& folder);

  std::optional<std::filesystem::path> find(const std::string& recorded) const;
  const std::vector<std::string>& lines_of(const std::string& recorded);  // Printable. Empty if it is not found.

 private:
  std::vector<std::filesystem::path> folders_{"."};
  std::map<std::string, std::vector<std::string>> lines_;
};

}  // namespace hsarr::tools
