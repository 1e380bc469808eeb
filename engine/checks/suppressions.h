#pragma once

// Findings that are known, and should not fail a replay. Each line of the file is a check, or *, and a pattern.

#include <filesystem>

#include "model/finding.h"

namespace hsarr::engine {

class Suppressions {
 public:
  Suppressions() = default;
  explicit Suppressions(const std::filesystem::path& file);  // Throws Error.

  bool cover(const Finding& finding) const;

 private:
  struct Rule {
    std::optional<FindingKind> kind;
    std::string pattern;
  };

  void add(std::string_view line);

  std::vector<Rule> rules_;
};

}  // namespace hsarr::engine
