#pragma once

// What it means for a smaller trace to fail in the same way as the one that `minimize` was given.

#include <atomic>

#include "analysis/reduce/minimize.h"
#include "engine/reduction/reduction.h"
#include "engine/replay/head_starts.h"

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
  // Replays the trace to see how it fails. Throws Error if it does not.
  FailureTest(Paths traces, const ReductionOptions& options, const FailureCriteria& criteria,
              const ReplayRunner& runner);

  const std::string& description() const { return description_; }
  const std::vector<analysis::Clues>& clues() const { return clues_; }  // For each rank.
  unsigned retries() const { return retries_; }
  uint64_t replays() const { return replays_; }

  // Any number of threads may call this at once.
  bool fails(const Paths& traces) const;
  // Trials may start from saved sessions, which lack bytes outside all buffers. From this call on none does. False if
  // the best trace failed only thanks to one.
  bool confirm(const Paths& best);

 private:
  struct Signature {
    FindingKind kind{};
    std::optional<uint64_t> operation;
    uint64_t page = 0;
    std::tuple<int64_t, std::array<uint32_t, 3>, uint32_t> site;
    std::optional<uint32_t> rank, other_rank;
    // Without its peer's work, any rank would hang. So it must poll alike, and that peer must stand where it did.
    std::optional<PolledWord> poll;
    std::optional<uint64_t> peers_operation;
    bool reaches_recorded_page = false;  // With another wave, which a smaller grid may lack.

    bool operator==(const Signature&) const = default;
  };

  Signature signature_of(const Finding& failure, const replay::Result& whole) const;

  replay::Result examine(const replay::Request& request, const InvestigationOptions& asked) const;
  bool learn();
  void learn_clues(const replay::Result& whole);
  void learn_culprits(const Finding& failure, const replay::Result& whole);
  void learn_value(const replay::Result& whole);
  replay::Request request_for(const Paths& traces) const;
  bool satisfies_command(const Paths& traces) const;
  bool differs_on_other_runtime(const Paths& traces, const replay::Result& here) const;

  const Paths traces_;  // In the order of their ranks.
  const ReductionOptions& options_;
  const FailureCriteria& criteria_;
  const ReplayRunner& runner_;
  std::optional<ReplayRunner> other_runtime_;
  std::unique_ptr<HeadStarts> head_starts_;
  double timeout_;
  unsigned retries_;
  mutable std::atomic<uint64_t> replays_ = 0;
  Signature signature_;
  mutable std::optional<std::pair<std::string, std::string>> endings_;  // On the two runtimes. Set before any trial.
  std::string description_;
  std::vector<analysis::Clues> clues_;
};

}  // namespace hsarr::engine
