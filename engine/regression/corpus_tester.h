#pragma once

// Replaying the traces of a corpus, and deciding whether each ended as it should.

#include <functional>
#include <mutex>
#include <shared_mutex>

#include "engine/checks/checks.h"
#include "engine/regression/expectations.h"
#include "engine/regression/report.h"

namespace hsarr::engine {

class CorpusTester {
 public:
  struct Settings {
    DeviceOptions device;     // Its kind must be set.
    replay::Request request;  // What every trace's request starts from.
    unsigned jobs = 1;
    std::optional<unsigned> repeat;
    std::optional<double> threshold;
    std::filesystem::path good_runtime;
    Checks checks;
  };

  CorpusTester(const Settings& settings, const Expectations& expectations, const Baseline& baseline)
      : settings_(settings), expectations_(expectations), baseline_(baseline) {}

  // Works on settings.jobs traces at a time, and shows each verdict as soon as those before it are known.
  std::vector<Verdict> test(const std::vector<CorpusEntry>& corpus, const std::function<void(const Verdict&)>& show);

 private:
  struct Trial;

  Verdict test(const CorpusEntry& trace);
  void replay_and_judge(Verdict& verdict);
  void replay(Trial& trial) const;
  void compare_results(Trial& trial) const;
  void compare_times(Trial& trial);
  void check_gpu(Verdict& verdict);

  std::shared_lock<std::shared_mutex> share_gpu();
  std::unique_lock<std::shared_mutex> take_gpu();

  const Settings& settings_;
  const Expectations& expectations_;
  const Baseline& baseline_;

  std::mutex turnstile_;  // Keeps new replays from starving whoever needs the GPU alone.
  std::shared_mutex gpu_;
  std::string gpu_lost_after_;  // The trace after which the GPU failed its self-test. Guarded by gpu_.
};

}  // namespace hsarr::engine
