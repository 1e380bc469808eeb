#include "engine/reduction/minimizing.h"

#include "analysis/output_file.h"
#include "analysis/reduce/scrub.h"
#include "engine/recording/origin.h"
#include "engine/reduction/trial_runner.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

namespace fs = std::filesystem;

void reduce(const MinimizeOptions& options, const FailureTest& test, const fs::path& best, TrialRunner& trials) {
  TraceReader trace(options.trace);
  if (!analysis::minimize(trace, test.clues(), trials)) {
    throw Error("the failure did not come back, even with nothing left out; if it is flaky, raise --retries");
  }
  if (options.scrub && !analysis::scrub(best, trials)) {
    throw Error(
        fmt::format("the failure needs the recorded environment, so {} is small but not scrubbed", best.string()));
  }
}

}  // namespace

void minimize_trace(const MinimizeOptions& options, const std::function<void(const Minimized&)>& show) {
  DeviceOptions device = device_for(options.checks, options.device);
  if (device.emulator.threads == 0)
    device.emulator.threads = 1;  // Then even workgroups that race do so alike each time.
  const ReplayRunner runner(options.trace, device);
  const FailureTest test(options, options, runner);

  // What has the name that was asked for must be safe to send.
  analysis::StagedFile output(options.output);
  const fs::path best = options.scrub ? fs::path(output.path()).concat(".unscrubbed") : output.path();
  output.keep();  // The best so far must outlive an error.
  analysis::require_distinct(best, options.trace);
  // Trials on one GPU would disturb each other, and a user's command may not expect company.
  const bool alone = runner.device().kind() == DeviceKind::gpu || !options.test.empty();
  std::optional<TrialRunner> trials;
  // The user's command may replay a trial, which should then run where the trace would.
  const bool registers_trials = !options.test.empty() && is_own_trace(options.trace);
  const auto fails = [&](const fs::path& trial) {
    if (registers_trials) register_own_trace(trial);
    return test.fails(trial);
  };
  trials.emplace(runner, fails, TrialRunner::Settings{best, options.jobs.value_or(alone ? 1 : 2), test.retries()});
  try {
    reduce(options, test, best, *trials);
  } catch (const Interrupted&) {
    const bool has_best = trials->has_best();
    trials.reset();

    if (has_best) inherit_origin(best, options.trace);
    show({test, runner.device().kind(), has_best ? best : fs::path(), false});
    throw;
  }
  trials.reset();
  fs::rename(best, output.path());
  inherit_origin(output.path(), options.trace);
  show({test, runner.device().kind(), output.path(), true});
  output.deliver();
}

}  // namespace hsarr::engine
