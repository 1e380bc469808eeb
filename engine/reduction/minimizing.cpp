#include "engine/reduction/minimizing.h"

#include "analysis/output_file.h"
#include "analysis/reduce/scrub.h"
#include "engine/recording/origin.h"
#include "engine/reduction/trial_runner.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

namespace fs = std::filesystem;

void reduce(const MinimizeOptions& options, const OpenJob& traces, FailureTest& test, const fs::path& best,
            TrialRunner& trials) {
  do {
    if (!analysis::minimize(traces.members(), test.clues(), trials))
      throw Error("the failure did not come back, even with nothing left out; if it is flaky, raise --retries");
  } while (!test.confirm(paths_of_ranks(best, traces.numbers())));
  if (options.scrub && !analysis::scrub(best, traces.numbers(), trials)) {
    throw Error(fmt::format("the failure needs the recorded environment, so {} is small but not scrubbed",
                            path_of_rank(best, traces.numbers().front()).string()));
  }
}

void require_new(const Paths& outputs, const Paths& inputs) {
  for (const fs::path& output : outputs) {
    for (const fs::path& input : inputs) analysis::require_distinct(output, input);
    analysis::require_writable(output);
  }
}

}  // namespace

void minimize_trace(const MinimizeOptions& options, const std::function<void(const Minimized&)>& show) {
  const Paths given = options.job.with(options.trace);
  const OpenJob traces(given);
  const RankNumbers ranks = traces.numbers();
  analysis::StagedFile output(options.output);
  if (traces.job() && output.is_stream()) throw Error("a job has a trace for each rank; give -o a file's name");
  if (traces.job() && !options.value.empty())
    throw Error("--value is for one trace; in a job, `hsarr why --address` names the work behind a value");
  // What has the name that was asked for must be safe to send.
  const fs::path best = options.scrub ? fs::path(output.path()).concat(".unscrubbed") : output.path();
  const Paths best_files = paths_of_ranks(best, ranks), outputs = paths_of_ranks(output.path(), ranks);
  require_new(outputs, given);
  require_new(best_files, given);

  DeviceOptions device = device_for(options.checks, options.device);
  if (device.emulator.threads == 0)
    device.emulator.threads = 1;  // Then even workgroups that race do so alike each time.
  const replay::Request request = join({.trace = options.trace}, options.job);
  const Paths inputs = traces_of(request);
  const ReplayRunner runner(request, device);
  FailureTest test(inputs, options, options, runner);

  output.keep();  // The best so far must outlive an error.
  // Trials on one GPU would disturb each other, and a user's command may not expect company.
  const bool alone = runner.device().kind() == DeviceKind::gpu || !options.test.empty();
  const auto inherit_origins = [&](const Paths& files) {
    for (size_t place = 0; place < files.size(); ++place) inherit_origin(files[place], inputs[place]);
  };
  const auto fails = [&](const Paths& trial) {
    // The user's command may replay a trial, which should then run where the trace would.
    if (!options.test.empty()) inherit_origins(trial);
    return test.fails(trial);
  };
  std::optional<TrialRunner> trials;
  trials.emplace(runner, fails,
                 TrialRunner::Settings{best, ranks, options.jobs.value_or(alone ? 1 : 2), test.retries()});
  try {
    reduce(options, traces, test, best, *trials);
  } catch (const Interrupted&) {
    const Paths kept = trials->has_best() ? best_files : Paths();
    trials.reset();
    inherit_origins(kept);
    show({test, runner.device().kind(), kept, false});
    throw;
  }
  trials.reset();
  for (size_t place = 0; place < outputs.size(); ++place) fs::rename(best_files[place], outputs[place]);
  inherit_origins(outputs);
  show({test, runner.device().kind(), outputs, true});
  output.deliver();
}

}  // namespace hsarr::engine
