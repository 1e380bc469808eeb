#pragma once

// Tries the traces that a reduction writes, several at once, and keeps the best in a file.

#include <atomic>

#include "analysis/reduce/trials.h"
#include "engine/replay/runner.h"
#include "model/open_job.h"

namespace hsarr::engine {

// While it lives, Ctrl-C and SIGTERM make the next trial throw Interrupted.
class TrialRunner : public analysis::Trials {
 public:
  using Fails = std::function<bool(const Paths& traces)>;  // Called on several threads.

  struct Settings {
    std::filesystem::path best;  // Replaced whole, and only by a trace that has failed.
    RankNumbers ranks;           // It has a file for each.
    size_t jobs = 1;
    unsigned retries = 0;  // Of a trace that does not fail.
  };

  TrialRunner(const ReplayRunner& runner, Fails fails, Settings settings);
  ~TrialRunner() override;

  size_t width() const override { return settings_.jobs; }
  std::optional<size_t> first_failing(const std::vector<Writer>& traces) override;

  bool has_best() const { return has_best_; }

 private:
  bool fails_with_retries(const Paths& traces);
  void adopt(const Paths& traces);
  void show_progress();

  const ReplayRunner& runner_;
  Fails fails_;
  Settings settings_;
  std::atomic<uint64_t> trials_ = 0;
  bool has_best_ = false;
  std::string best_text_ = "nothing yet";
  SignalRelay relay_;
};

}  // namespace hsarr::engine
