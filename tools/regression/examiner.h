#pragma once

// Replaying the traces of a corpus, and deciding whether each ended as it should.

#include <functional>
#include <mutex>
#include <shared_mutex>

#include "tools/commands/commands.h"
#include "tools/regression/expectations.h"
#include "tools/regression/report.h"

namespace hsarr::tools {

class Examiner {
 public:
  // options.device.kind must be set.
  Examiner(const TestOptions& options, const Expectations& expectations, const Baseline& baseline)
      : options_(options), expectations_(expectations), baseline_(baseline) {}

  // Works on options.jobs traces at a time, and shows each verdict as soon as those before it are known.
  std::vector<Verdict> examine(const std::vector<CorpusEntry>& corpus, const std::function<void(const Verdict&)>& show);

 private:
  struct Trial;

  Verdict examine(const CorpusEntry& trace);
  void replay_and_judge(Verdict& verdict);
  void replay(Trial& trial) const;
  void compare_results(Trial& trial) const;
  void compare_times(Trial& trial);
  void check_gpu(Verdict& verdict);

  std::shared_lock<std::shared_mutex> share_gpu();
  std::unique_lock<std::shared_mutex> take_gpu();

  const TestOptions& options_;
  const Expectations& expectations_;
  const Baseline& baseline_;

  std::mutex turnstile_;  // Keeps new replays from starving whoever needs the GPU alone.
  std::shared_mutex gpu_;
  std::string gpu_lost_after_;  // The trace after which the GPU failed its self-test. Guarded by gpu_.
};

}  // namespace hsarr::tools
