#include "engine/replay/variation.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "emulator/report.h"
#include "engine/replay/runner.h"
#include "engine/replay/scatter.h"
#include "model/walk.h"

namespace hsarr::engine {
namespace {

using Cause = isa::Inexact::Cause;

constexpr uint64_t kMostTrials = 6;
constexpr uint64_t kFirstTrialSeed = uint64_t{1} << 32;  // Users choose small ones.
constexpr double kTrialSlowdown = 8;                     // Of tracking accesses, and of chaos.

enum class Maker { plain_emulator, chaotic_emulator, gpu };

Maker maker_of(const std::filesystem::path& path) {
  TraceReader trace(path);
  for (const Event event : trace.events()) {
    if (!event.isStart()) continue;
    for (const auto agent : event.getStart().getAgents()) {
      if (view(agent.getName()).starts_with(emulator::kPlainBrand)) return Maker::plain_emulator;
      if (view(agent.getName()).starts_with(emulator::kChaoticBrand)) return Maker::chaotic_emulator;
    }
    break;
  }
  return Maker::gpu;
}

DeviceOptions on_emulator(DeviceOptions options) {
  options.kind = DeviceKind::emulator;
  return options;
}

// The replay once more, on its own device or on the emulator.
class Reruns {
 public:
  Reruns(replay::Request request, const DeviceOptions& options)
      : request_(std::move(request)),
        options_(on_emulator(options)),
        own_(request_, options),
        emulated_(request_, options_),
        maker_(maker_of(request_.trace)) {
    request_.timeout *= kTrialSlowdown;
    for (replay::Request& peer : request_.peers) peer.timeout = request_.timeout;
    request_.time_kernels = false;
    request_.sends_differences = true;
    request_.tolerance.reset();  // The user's may be of the wrong type.
  }

  const std::string& trace() const { return request_.trace; }
  const emulator::Settings& settings() const { return emulated_.device().settings(); }
  bool is_on_gpu() const { return own_.device().kind() == DeviceKind::gpu; }
  bool can_emulate() const { return emulated_processor(settings().isa).has_value(); }
  bool may_vary() const { return maker_ != Maker::plain_emulator || is_on_gpu() || settings().chaos; }
  bool approximate_alike() const { return maker_ == Maker::gpu && is_on_gpu(); }

  ReplayOutput on_gpu() const { return own_.run(request_, own_.device().settings()); }
  ReplayOutput under(const emulator::Settings& settings) const { return emulated_.run(request_, settings); }

  ReplayOutput under_chaos(uint64_t seed) const {
    DeviceOptions options = options_;
    options.emulator.chaos = seed;
    const ReplayRunner runner(request_, options);
    return runner.run(request_, runner.device().settings());
  }

  ReplayOutput tracking(Upstream::Accesses& accesses) const {
    std::vector<ReplaySetup> setups;
    for (replay::Request& rank : ranks_of(request_)) {
      setups.emplace_back(ReplaySetup{emulated_.device(), std::move(rank)}).settings.report_accesses = true;
    }
    std::vector<ReplayOutput> runs = emulated_.run_all(std::move(setups));
    ReplayOutput& own = runs[place_of(request_)];
    isa::Accesses of_peers;
    for (ReplayOutput& run : runs) {
      for (emulator::Record& record : std::exchange(run.records, {})) {
        auto* seen = std::get_if<emulator::AccessRecord>(&record);
        if (seen && &run == &own) accesses[seen->work.correlation] = std::move(seen->accesses);
        if (!seen || &run == &own) continue;
        std::ranges::copy_if(seen->accesses.inexact, std::back_inserter(of_peers.inexact),
                             [&](const isa::Inexact& step) { return std::ranges::count(of_peers.inexact, step) == 0; });
      }
    }
    accesses[Upstream::kPeers] = std::move(of_peers);
    return std::move(own);
  }

 private:
  replay::Request request_;
  DeviceOptions options_;  // Of the emulator.
  ReplayRunner own_, emulated_;
  Maker maker_;
};

// If the emulator lacks the processor, the only evidence is that the dispatch was unfinished when the recording
// faulted, and that is taken as enough.
bool could_fault_on(uint64_t page, const Reruns& reruns, const Finding& failure) {
  if (!reruns.can_emulate()) return true;
  emulator::Settings settings = reruns.settings();
  settings.only_faulting_page = page;
  const replay::Result result = reruns.under(settings).result;
  return result.reproduced && result.failure->operation == failure.operation;
}

void compare_faults(const Reruns& reruns, replay::Result& result) {
  const uint64_t page = align_down(*result.recorded_fault, kPageSize);
  result.reproduced = reruns.may_vary() && could_fault_on(page, reruns, *result.failure);
  result.notes.push_back(fmt::format("The recording ended in a memory fault at {:#x}, {}.", page,
                                     result.reproduced ? "where another wave of the same dispatch came first"
                                                       : "which this replay did not bring back"));
}

// The failed checks of a replay, and what may explain them.
class FailedChecks {
 public:
  FailedChecks(const Reruns& reruns, const ReplayOutput& replayed)
      : reruns_(reruns), trace_(reruns.trace()), replayed_(replayed) {}

  // False unless every byte that differs has something upstream that varies.
  bool find_sources(Upstream::Accesses accesses) {
    const auto is_alike = [&](const isa::Inexact& step) {
      return step.cause == Cause::approximation && reruns_.approximate_alike();
    };
    for (auto& [operation, of_dispatch] : accesses) std::erase_if(of_dispatch.inexact, is_alike);
    Upstream upstream(trace_, accesses);
    uint64_t number = 0;
    for (const Event event : trace_.events()) {
      const std::optional<Bytes> actual = replayed_.differences.at(number);
      if (actual && !take_check(number, event.getCheck(), *actual, upstream)) return false;
      upstream.take(event);
      ++number;
    }
    // A call that gave another status counts as a failed check too.
    return replayed_.differences.size() != 0 && replayed_.differences.size() == replayed_.result.checks_failed;
  }

  // Lets all that may vary do so, until the runs scatter as far as the recording lies from the replay.
  bool scatters_enough(const Differences& base) {
    using enum Scatter::Finding;
    for (uint64_t trial = 0; trial < kMostTrials && !scatters_.empty(); ++trial) {
      add_runs(base, reruns_.under_chaos(kFirstTrialSeed + trial).differences);
      if (has(far_beyond)) return false;
      if (!has(beyond)) return true;
    }
    return scatters_.empty();
  }

  void give_verdict(replay::Result& result) const {
    Finding& failure = *result.failure;
    result.outcome = replay::Outcome::unsupported;
    const std::string operations = fmt::format("{}", fmt::join(operations_, ", "));
    Message reason;
    if (stale_vram_) {
      failure.kind = FindingKind::unsupported;
      reason = {"a kernel read VRAM that nothing had written, and the stale bytes that it found are not in the trace",
                "have the program clear that buffer"};
    } else if (has(Scatter::Finding::anything) && order_matters_) {
      failure.kind = FindingKind::timing_dependent;
      reason = fmt::format("the results depend on the order in which waves reach an atomic ({})", operations);
    } else {
      failure.kind = FindingKind::approximate;
      failure.detail.approximation = {{operations_.begin(), operations_.end()}};
      reason = {fmt::format("the difference is within what the last bits of {} can explain", operations),
                advise_tolerance(*failure.detail.approximation)};
    }
    reason.add(failure.message);
    failure.message = reason;
  }

 private:
  bool take_check(uint64_t number, schema::Check::Reader check, ByteView actual, const Upstream& upstream) {
    const std::optional<Bytes> expected = stored_bytes(trace_, check.getExpected());
    if (!expected) return !scatters_.empty();  // A late checkpoint is only a hash, so earlier checks decide.
    const std::optional<Sources> sources = upstream.of_difference(check.getAddress(), *expected, actual);
    if (!sources) return false;
    stale_vram_ |= sources->stale_vram;
    if (sources->stale_vram) return true;
    for (const isa::Inexact& inexact : sources->operations) {
      operations_.insert(inexact.operation);
      order_matters_ |= inexact.cause != Cause::approximation;
    }
    scatters_.try_emplace(number, check.getOrigin() != 0 ? check.getOrigin() : check.getAddress(), *expected, actual,
                          *sources);
    return true;
  }

  void add_runs(const Differences& one, const Differences& other) {
    uint64_t number = 0;
    for (const Event event : trace_.events()) {
      if (const auto found = scatters_.find(number); found != scatters_.end()) {
        const Bytes recorded = trace_.read(event.getCheck().getExpected());
        found->second.add_runs(one.at(number).value_or(recorded), other.at(number).value_or(recorded));
      }
      ++number;
    }
  }

  bool has(Scatter::Finding finding) const {
    return std::ranges::any_of(scatters_, [&](const auto& entry) { return entry.second.finding() == finding; });
  }

  // One type must do for all checks. That of the widest results reads the narrower ones as its upper bits.
  std::string advise_tolerance(Approximation& approximation) const {
    const std::vector<replay::Tolerance>& sufficient = replayed_.result.sufficient_tolerances;
    if (sufficient.empty())
      return "no --tolerance accepts it, since the trace does not show all that differs as finite floats";
    replay::FloatType widest = replay::FloatType::f16;
    for (const auto& [number, scatter] : scatters_) widest = std::max(widest, scatter.type());
    auto chosen = std::ranges::find(sufficient, widest, &replay::Tolerance::type);
    if (chosen == sufficient.end()) chosen = std::ranges::min_element(sufficient, {}, &replay::Tolerance::relative);

    // Two digits round by 5% at most. And on a GPU, the next replay will give other sums than this one.
    const double margin = reruns_.is_on_gpu() ? 4 : 1.06;
    approximation.largest_error = chosen->relative;
    approximation.tolerance = fmt::format("{}:{:.2g}", name(chosen->type), margin * chosen->relative);
    return fmt::format("the largest relative error is {:.3g}, which --tolerance {} accepts", chosen->relative,
                       approximation.tolerance);
  }

  const Reruns& reruns_;
  TraceReader trace_;
  const ReplayOutput& replayed_;
  std::map<uint64_t, Scatter> scatters_;  // By the check's event.
  std::set<std::string> operations_;
  bool order_matters_ = false, stale_vram_ = false;
};

void explain_divergence(const Reruns& reruns, replay::Result& result) {
  if (!reruns.may_vary() || !reruns.can_emulate()) return;
  Upstream::Accesses accesses;
  const ReplayOutput emulated = reruns.tracking(accesses);
  const std::optional<ReplayOutput> on_gpu = reruns.is_on_gpu() ? std::optional(reruns.on_gpu()) : std::nullopt;
  FailedChecks failed_checks(reruns, on_gpu ? *on_gpu : emulated);
  if (failed_checks.find_sources(std::move(accesses)) && failed_checks.scatters_enough(emulated.differences)) {
    failed_checks.give_verdict(result);
  }
}

}  // namespace

void allow_for_variation(const replay::Request& request, const DeviceOptions& options, replay::Result& whole) {
  revise_ranks(request, whole, [&](const replay::Request& rank, replay::Result& result) {
    if (result.outcome == replay::Outcome::fault && result.recorded_fault) {
      compare_faults(Reruns(rank, options), result);
    } else if (result.outcome == replay::Outcome::diverged && result.failure->kind == FindingKind::divergence) {
      explain_divergence(Reruns(rank, options), result);
    }
  });
}

}  // namespace hsarr::engine
