#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analysis/output_file.h"
#include "analysis/reduce/scrub.h"
#include "analysis/walk.h"
#include "analysis/wording.h"
#include "hsarr/error.h"
#include "tools/commands/commands.h"
#include "tools/recording/origin.h"
#include "tools/reduction/trial_runner.h"

namespace hsarr::tools {
namespace {

namespace fs = std::filesystem;

void report(const MinimizeOptions& options, const FailureTest& test, DeviceKind device, const fs::path& best,
            const fs::path& shown_as) {
  const uint64_t before = analysis::count_dispatches(options.trace), after = analysis::count_dispatches(best);
  TraceReader trace(best);
  const auto remains =
      options.scrub && shown_as == options.output ? analysis::list_remains(trace) : std::vector<std::string>();
  if (options.json) {
    nlohmann::ordered_json json{
        {"dispatches_before", before}, {"dispatches_after", after}, {"replays", test.replays()}};
    if (options.scrub) json["remains"] = remains;
    return print_json(json);
  }
  fmt::print("The failure: {}\nWrote {} ({}): {} of {}, after {} on the {}.\n", test.description(), shown_as.string(),
             analysis::size_text(trace.file_size()), after, analysis::counted(before, "dispatch", "dispatches"),
             analysis::counted(test.replays(), "replay"), name(device));
  if (!remains.empty()) fmt::print("Beside addresses, sizes, times, versions and the GPU's model, it still holds:\n");
  for (const std::string& line : remains) fmt::print("  {}\n", line);
}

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

int minimize(const MinimizeOptions& options) {
  analysis::require_distinct(options.output, options.trace);
  analysis::require_writable(options.output);
  warn_of_damage(options.trace);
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
    warn("interrupted; {}", has_best ? "keeping the best so far" : "nothing smaller has failed yet");
    if (has_best) inherit_origin(best, options.trace);
    if (has_best) report(options, test, runner.device().kind(), best, best);
    throw;
  }
  trials.reset();
  fs::rename(best, output.path());
  inherit_origin(output.path(), options.trace);
  report(options, test, runner.device().kind(), output.path(), options.output);
  output.deliver();
  return kExitOk;
}

}  // namespace hsarr::tools
