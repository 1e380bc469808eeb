#pragma once

// What it means for a smaller trace to fail in the same way as the one that `minimize` was given.

#include <atomic>

#include "analysis/reduce/minimize.h"
#include "engine/reduction/reduction.h"

namespace hsarr::engine {

// With none of the first four, a trace fails if it faults or hangs.
struct FailureCriteria {
  Checks checks;
  std::string test;               // A shell command.
  std::filesystem::path against;  // Another runtime.
  Range value;                    // These bytes come out the same.
  std::optional<double> timeout;
  std::optional<unsigned> retries;
};

class FailureTest {
 public:
  // Replays the whole trace to see how it fails. Throws Error if it does not.
  FailureTest(const ReductionOptions& options, const FailureCriteria& criteria, const ReplayRunner& runner);

  const std::string& description() const { return description_; }
  const analysis::Clues& clues() const { return clues_; }
  unsigned retries() const { return retries_; }
  uint64_t replays() const { return replays_; }

  // Any number of threads may call this at once.
  bool fails(const std::filesystem::path& trace) const;

 private:
  struct Signature {
    FindingKind kind{};
    std::optional<uint64_t> operation;
    uint64_t page = 0;
    std::tuple<int64_t, std::array<uint32_t, 3>, uint32_t> site;

    bool operator==(const Signature&) const = default;
  };

  Signature signature_of(const Finding& failure) const;

  bool learn();
  void learn_value(const replay::Result& whole);
  replay::Request request_for(const std::filesystem::path& trace) const;
  bool satisfies_command(const std::filesystem::path& trace) const;
  bool differs_on_other_runtime(const std::filesystem::path& trace, const replay::Result& here) const;

  const ReductionOptions& options_;
  const FailureCriteria& criteria_;
  const ReplayRunner& runner_;
  std::optional<ReplayRunner> other_runtime_;
  double timeout_;
  unsigned retries_;
  mutable std::atomic<uint64_t> replays_ = 0;
  Signature signature_;
  mutable std::optional<std::pair<std::string, std::string>> endings_;  // On the two runtimes. Set before any trial.
  std::string description_;
  analysis::Clues clues_;
};

}  // namespace hsarr::engine
