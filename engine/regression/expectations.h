#pragma once

// The --expect file: on each line a trace, and how its replay should end.

#include <filesystem>
#include <string>
#include <vector>

#include "engine/regression/corpus.h"
#include "replay/request.h"

namespace hsarr::engine {

struct Expectation {
  std::string pattern;  // The end of a path, perhaps with wildcards.
  std::string outcome;  // The name of a replay::Outcome, or "pass" or "fail".
  size_t line = 0;

  bool applies_to(const CorpusEntry& trace) const;  // To a job, if it names any of its traces.
  bool names(const std::filesystem::path& file) const;
};

// Whether `actual` is the outcome named, or one of those that "pass" or "fail" stands for.
bool is_outcome(std::string_view named, replay::Outcome actual);

class Expectations {
 public:
  Expectations() = default;
  explicit Expectations(const std::filesystem::path& file);  // Throws Error, which names the line.

  // The last line that applies, or null.
  const Expectation* find(const CorpusEntry& trace) const;

  std::vector<Expectation> unused_by(const std::vector<CorpusEntry>& corpus) const;

 private:
  void add(std::string_view line, size_t number);

  std::vector<Expectation> lines_;
};

}  // namespace hsarr::engine
