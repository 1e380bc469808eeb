#include "engine/regression/corpus_tester.h"

#include <fmt/core.h>

#include <atomic>
#include <future>
#include <thread>

#include "engine/replay/investigation.h"
#include "engine/replay/locate.h"
#include "engine/replay/report.h"
#include "engine/replay/variation.h"
#include "engine/self_test/run.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

constexpr unsigned kTimedRepeats = 3;
constexpr double kStartUpSeconds = 5;

// The emulator's clock is the host's, so whatever else runs on the machine shows in its times.
constexpr Threshold kGpuThreshold{.percent = 20, .seconds_per_dispatch = 5e-6};
constexpr Threshold kEmulatorThreshold{.percent = 400, .seconds = 0.05};

}  // namespace

// One trace's replays, and what they are held against.
struct CorpusTester::Trial {
  Verdict& verdict;
  replay::Request request;
  unsigned repeats = 1;
  TraceFile file;
  const Expectation* listed = nullptr;
  const Baseline::Entry* before = nullptr;

  std::string expected() const {
    if (listed) return listed->outcome;
    // A baseline that was in doubt has now been vouched for, by whoever named it.
    if (before && before->was_in_doubt && !verdict.result.failure) return name(verdict.result.outcome);
    if (before) return before->measurement.outcome;
    if (file.faulted) return "fault";
    // Only a replay can tell a recorded hang from a program that was killed, or whether there is anything to check.
    const replay::Result& result = verdict.result;
    return result.reproduced || result.outcome == replay::Outcome::unverified ? name(result.outcome) : "match";
  }

  bool ended_as_expected() const {
    const bool same_fault = listed || before || !file.faulted || verdict.result.reproduced;
    return (is_outcome(expected(), verdict.result.outcome) && same_fault) ||
           (expected() == "fail" && !verdict.result.findings.empty());
  }

  std::string surprise() const {
    const std::string outcome = verdict.outcome();
    if (listed) return fmt::format("{}, where line {} of --expect says {}", outcome, listed->line, expected());
    if (before) return fmt::format("{}, where the baseline has {}", outcome, expected());
    return outcome == expected() ? "not the fault that was recorded"
                                 : fmt::format("{}, where the recording gives {}", outcome, expected());
  }
};

std::vector<Verdict> CorpusTester::test(const std::vector<CorpusEntry>& corpus,
                                        const std::function<void(const Verdict&)>& show) {
  std::vector<std::packaged_task<Verdict()>> tasks;
  std::vector<std::future<Verdict>> futures;
  futures.reserve(corpus.size());
  for (const CorpusEntry& trace : corpus) {
    futures.push_back(tasks.emplace_back([this, &trace] { return test(trace); }).get_future());
  }
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> workers(std::min<size_t>(settings_.jobs, corpus.size()));
  for (std::jthread& worker : workers) {
    worker = std::jthread([&](const std::stop_token& stop) {
      for (size_t i = 0; !stop.stop_requested() && (i = next++) < tasks.size();) tasks[i]();
    });
  }
  std::vector<Verdict> verdicts;
  for (std::future<Verdict>& future : futures) show(verdicts.emplace_back(future.get()));
  return verdicts;
}

Verdict CorpusTester::test(const CorpusEntry& trace) {
  const auto started = std::chrono::steady_clock::now();
  const Expectation* listed = expectations_.find(trace);
  Verdict verdict{.trace = trace, .expected = listed ? listed->outcome : "match"};
  try {
    replay_and_judge(verdict);
  } catch (const std::exception& error) {
    verdict.result = {.failure = Finding{.kind = FindingKind::error, .message = error.what()}, .error = error.what()};
    verdict.problems.emplace_back(error.what());
  }
  verdict.seconds = Seconds(std::chrono::steady_clock::now() - started).count();
  return verdict;
}

void CorpusTester::replay_and_judge(Verdict& verdict) {
  const TraceFile file = read_trace_file(verdict.trace);
  verdict.id = file.id;

  replay::Request request = settings_.request;
  request.trace = verdict.trace.path;

  Trial trial{.verdict = verdict,
              .request = join(request, {verdict.trace.peers}),
              .repeats = settings_.repeat.value_or(request.time_kernels ? kTimedRepeats : 1),
              .file = file,
              .listed = expectations_.find(verdict.trace),
              .before = baseline_.find(verdict.trace, file.id)};
  {
    const auto lock = share_gpu();
    if (!gpu_lost_after_.empty()) throw Error("not run: the GPU stopped working after " + gpu_lost_after_);
    replay(trial);
    compare_results(trial);
  }
  // A listed failure may fail as it likes.
  if (verdict.expected != "fail" && !(trial.listed && verdict.result.failure)) {
    for (const Finding& finding : verdict.result.findings)
      verdict.problems.push_back(fmt::format("{}: {}", name(finding.kind), finding.message));
  }
  if (verdict.passed() && trial.before) compare_times(trial);
  if (!verdict.passed() && trial.before && trial.before->id != file.id) {
    verdict.problems.emplace_back("the trace is not the file that the baseline was saved from");
  }
  if (verdict.result.outcome == replay::Outcome::hang) check_gpu(verdict);
}

// Stops at a surprise, and at a fault or a hang, which a GPU should not be put through more often than need be.
void CorpusTester::replay(Trial& trial) const {
  replay::Result& result = trial.verdict.result;
  const ReplayRunner runner(trial.request, settings_.device);
  const auto good_runtime = runner_under(settings_.good_runtime, trial.request, settings_.device);
  InvestigationOptions asked{.checks = settings_.checks, .witnesses = {good_runtime.get()}};
  if (trial.before && trial.before->id == trial.file.id && trial.before->measurement.failure.empty()) {
    asked.witnesses.uncomputed_in_baseline = trial.before->measurement.supplied_bytes;
  }
  for (unsigned i = 0; i < trial.repeats; ++i) {
    result = investigate(runner, trial.request, asked);
    allow_for_variation(trial.request, settings_.device, result);
    trial.verdict.measurement.add(result);
    if (!trial.ended_as_expected() || (result.failure && result.outcome != replay::Outcome::diverged)) break;
  }
}

void CorpusTester::compare_results(Trial& trial) const {
  Verdict& verdict = trial.verdict;
  verdict.expected = trial.expected();
  if (const std::string complaint = why_inconclusive(verdict.result); !complaint.empty()) {
    verdict.problems = {complaint};
  } else if (!trial.ended_as_expected()) {
    verdict.problems = {trial.surprise()};
  } else if (trial.before && (trial.before->was_in_doubt || trial.before->measurement.outcome == verdict.outcome())) {
    // A listed failure may fail as it likes.
    if (trial.listed && verdict.result.failure) return;
    verdict.problems = changed_results(trial.before->measurement, verdict.measurement, !settings_.request.tolerance);
  }
  if (verdict.passed()) return;
  locate_divergence(trial.request, settings_.device, settings_.good_runtime, verdict.result);
  if (verdict.result.failure) verdict.problems.push_back(verdict.result.failure->message.text());
}

void CorpusTester::compare_times(Trial& trial) {
  const DeviceKind device = *settings_.device.kind;
  if (trial.before->device != name(device) || trial.verdict.result.failure) return;
  Threshold threshold = device == DeviceKind::gpu ? kGpuThreshold : kEmulatorThreshold;
  threshold.percent = settings_.threshold.value_or(threshold.percent);
  const auto slower = [&] { return slowdowns(trial.before->measurement, trial.verdict.measurement, threshold); };
  if (slower().empty()) return;

  // Other jobs may have been in the way, so it gets a second chance alone.
  const auto lock = take_gpu();
  replay(trial);
  compare_results(trial);
  if (trial.verdict.passed()) trial.verdict.problems = slower();
}

void CorpusTester::check_gpu(Verdict& verdict) {
  const auto lock = take_gpu();
  if (!gpu_lost_after_.empty()) return;
  const Device device(*settings_.device.kind, settings_.device);
  const std::string trouble = trouble_of(run_self_test(device, Seconds(kStartUpSeconds + settings_.request.timeout)));
  if (trouble.empty()) return;
  gpu_lost_after_ = verdict.trace.path;
  verdict.problems.push_back(fmt::format("the GPU no longer works: {}; reset it or reboot", trouble));
}

std::shared_lock<std::shared_mutex> CorpusTester::share_gpu() {
  const std::scoped_lock turn(turnstile_);
  return std::shared_lock(gpu_);
}

std::unique_lock<std::shared_mutex> CorpusTester::take_gpu() {
  const std::scoped_lock turn(turnstile_);
  return std::unique_lock(gpu_);
}

}  // namespace hsarr::engine
