#include "engine/replay/investigation.h"

#include <fmt/core.h>

#include "analysis/races/fences.h"
#include "analysis/wording.h"
#include "engine/job/hangs.h"
#include "engine/job/races.h"
#include "engine/replay/explanation.h"
#include "engine/replay/mending.h"
#include "engine/replay/report.h"
#include "engine/replay/strays.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

constexpr size_t kMostLocatedRaces = 2000;
constexpr double kSlowdownByChecks = 30;

// One replay's result, with the emulator's records sorted by their use.
struct ObservedReplay {
  replay::Result result;
  FailureRecords records;
  analysis::SeenAccesses accesses;
  std::vector<emulator::SharingRecord> sharing;
  bool protection_changed = false;

  ObservedReplay(ReplayOutput output, size_t place, const InvestigationOptions& options)
      : result(std::move(output.result)), accesses{std::move(output.accesses)} {
    for (emulator::Record& record : output.records) take(std::exchange(record, {}));
    if (options.on_accesses) accesses.kernels.for_each(std::bind_front(options.on_accesses, place));
  }
  void take(emulator::Record record);
};

void ObservedReplay::take(emulator::Record record) {
  if (const auto* stop = std::get_if<emulator::StopRecord>(&record)) {
    if (!records.stop) records.stop = *stop;
  } else if (auto* progress = std::get_if<emulator::ProgressRecord>(&record)) {
    if (result.failure && result.failure->operation == progress->work.correlation)
      records.progress = std::move(*progress);
  } else if (const auto* change = std::get_if<emulator::ProtectionRecord>(&record)) {
    if (std::exchange(protection_changed, true)) return;
    result.notes.push_back(fmt::format(
        "The protection of {} bytes of pinned memory at {:#x} changed, for which a real driver halts every queue.",
        change->size, change->address));
  } else if (auto* flaw = std::get_if<emulator::FlawRecord>(&record)) {
    records.flaws.add(std::move(*flaw));
  } else if (auto* shared = std::get_if<emulator::SharingRecord>(&record)) {
    sharing.push_back(std::move(*shared));
  }
}

// Runs the same work again, only to ask the emulator something.
Flaws replay_asking(const ReplayRunner& runner, replay::Request request, const replay::Result& first,
                    const isa::CheckRequest& checking) {
  request.mendings = first.mendings;
  request.wanted_memory = {};
  request.watch = {};
  emulator::Settings settings = runner.device().settings();
  settings.checking = checking;
  return ObservedReplay(runner.run(request, settings), 0, {}).records.flaws;
}

void add_races(const ReplayRunner& runner, const replay::Request& request, ObservedReplay& observed) {
  replay::Result& result = observed.result;
  TraceReader trace(request.trace);
  observed.accesses.host_stores = result.supplies;
  auto [races, notes] = analysis::find_races(trace, observed.accesses);
  std::ranges::move(analysis::find_missing_fences(trace, observed.accesses), std::back_inserter(races));
  std::ranges::move(notes, std::back_inserter(result.notes));
  if (races.size() > kMostLocatedRaces) {
    result.notes.push_back(fmt::format("Only the first {} races between operations are looked at, of {}.",
                                       kMostLocatedRaces, races.size()));
    races.resize(kMostLocatedRaces);
  }
  isa::CheckRequest asking;
  std::set<std::tuple<uint64_t, uint64_t, bool>> asked;
  for (const auto& [finding, sides] : races) {
    for (const auto [operation, writes] : sides) {
      using enum isa::Question::Wanted;
      if (operation == 0 || !asked.emplace(operation, *finding.address, writes).second) continue;
      asking.questions.emplace(operation, isa::Question{{*finding.address, 1}, writes ? first_write : first_read});
    }
  }
  explain_races(request, std::move(races), asked.empty() ? Flaws() : replay_asking(runner, request, result, asking),
                result);
}

// Bytes that came from the trace while a kernel ran may have been its own flags, and have let its waves go too soon.
void doubt_races_if_supplied(replay::Result& result) {
  if (result.outcome != replay::Outcome::unverified || result.supplied_bytes == 0) return;
  const auto races = std::ranges::stable_partition(
      result.findings, [](const Finding& finding) { return finding.kind != FindingKind::race; });
  for (Finding& race : races) {
    race.message.add("but the replay had to supply bytes that may be the flag that orders them");
    result.hints.push_back(std::move(race));
  }
  result.findings.erase(races.begin(), races.end());
}

Briefing briefing_for(const replay::Request& request, const isa::Checks& checks) {
  if (checks.empty()) return {};
  TraceReader trace(request.trace);
  return brief(trace, checks);
}

// A stack overflow may end in any kind of stop.
FailureRecords with_bounds(const ReplayRunner& runner, const replay::Request& request, const ObservedReplay& observed) {
  FailureRecords records = observed.records;
  const std::optional<emulator::StopRecord>& stop = records.stop;
  if (!stop || !stop->place || stop->work.correlation == 0 || observed.result.outcome != replay::Outcome::fault)
    return records;
  if (stop->kind != emulator::StopRecord::Kind::memory_fault &&
      stop->kind != emulator::StopRecord::Kind::illegal_instruction)
    return records;
  isa::CheckRequest checking = briefing_for(request, {isa::Check::bounds}).request;
  checking.only_dispatch = stop->work.correlation;
  records.flaws = replay_asking(runner, request, observed.result, checking);
  return records;
}

// Of all ranks of a job at once, or of one trace.
class Investigation {
 public:
  Investigation(const ReplayRunner& runner, const replay::Request& request, const InvestigationOptions& options)
      : runner_(runner),
        options_(options),
        asked_(ranks_of(request)),
        own_place_(place_of(request)),
        touches_(options.touches) {
    if (is_job() && checks_races() && !touches_) touches_ = &own_touches_.emplace(request);
    for (const replay::Request& rank : asked_) prepare(rank);
  }

  replay::Result run() {
    observe();
    try_without_shared_supplies();
    mend();
    for (size_t place = 0; place < ranks_.size(); ++place) {
      allow_for_strays(runner_, focus_on(ranks_, place), observed_[place].result);
      settle_doubts(runner_, focus_on(ranks_, place), options_.witnesses, observed_[place].result);
    }
    const bool hangs = is_job() && std::ranges::any_of(observed_, [](const ObservedReplay& rank) {
                         return rank.result.outcome == replay::Outcome::hang;
                       });
    if (hangs) watch_polls();

    std::vector<replay::Result> results;
    std::vector<std::optional<emulator::ProgressRecord>> progress;
    for (size_t place = 0; place < ranks_.size(); ++place) {
      explain(place);
      results.push_back(std::move(observed_[place].result));
      progress.push_back(std::move(observed_[place].records.progress));
    }
    if (hangs) explain_waits(*touches_, asked_, progress, results);
    if (is_job() && checks_races()) find_races_between_ranks(*touches_, asked_, results);
    if (is_job()) add_job_notes(touches_ ? touches_->job() : Job::of(traces_of(focus_on(asked_, 0))), results);
    for (replay::Result& result : results) sift_findings(options_.checks.suppressions, result);
    return sum_of(std::move(results));
  }

 private:
  bool is_job() const { return asked_.size() > 1; }
  bool checks_races() const { return options_.checks.has(isa::Check::races); }

  void prepare(replay::Request request) {
    Briefing& briefing = briefings_.emplace_back(briefing_for(request, options_.checks.kinds));
    request.list_supplies |= checks_races();
    // Work that never finished may be a hang, and would take all of the longer time.
    if (options_.checks.any() && !briefing.has_unfinished_work) request.timeout *= kSlowdownByChecks;
    if (!request.watch.empty()) {
      briefing.request.questions.emplace(
          0, isa::Question{{request.watch.begin, request.watch.size()}, isa::Question::Wanted::last_change});
    }
    ranks_.push_back(std::move(request));
  }

  std::vector<ReplaySetup> plain_setups() const {
    std::vector<ReplaySetup> setups;
    for (const replay::Request& rank : ranks_) {
      ReplaySetup& setup = setups.emplace_back(ReplaySetup{runner_.device(), rank});
      if (touches_) touches_->ask(setups.size() - 1, setup.request, setup.settings);
    }
    return setups;
  }

  std::vector<ObservedReplay> sort_out(std::vector<ReplayOutput> outputs, const InvestigationOptions& options) {
    std::vector<ObservedReplay> observed;
    if (touches_) touches_->clear();
    for (size_t place = 0; place < outputs.size(); ++place) {
      ObservedReplay& rank = observed.emplace_back(std::move(outputs[place]), place, options);
      if (touches_) touches_->add(place, rank.result, std::move(rank.sharing));
    }
    if (touches_) touches_->put_in_order();
    return observed;
  }

  void observe() {
    std::vector<ReplaySetup> setups = plain_setups();
    for (size_t place = 0; place < setups.size(); ++place) {
      setups[place].logs_accesses = setups[place].settings.report_accesses = checks_races() || options_.on_accesses;
      setups[place].settings.first_reported = options_.first_with_accesses;
      setups[place].settings.checking = briefings_[place].request;
    }
    ReplaySetup& own = setups[own_place_];
    own.tapes = options_.tapes;
    if (observed_.empty()) own.head_starts = options_.head_starts;
    std::vector<ReplayOutput> outputs;
    if (options_.output.empty()) {
      outputs = runner_.run_all(std::move(setups));
    } else {
      outputs.push_back(runner_.record(own, options_.output));
    }
    if (options_.memory) *options_.memory = std::move(outputs[own_place_].memory);
    observed_ = sort_out(std::move(outputs), options_);
  }

  // A kernel may change a shared word and change it back, and a recorder may see it in between. That looks like a store
  // of the host's, so such stores are supplied only if the replay does worse without them.
  void try_without_shared_supplies() {
    const auto has_supplied = [](const ObservedReplay& rank) { return rank.result.supplied_shared_pages; };
    const auto replaces = [](const replay::Request& rank) { return !rank.code_object.empty(); };
    if (std::ranges::none_of(observed_, has_supplied) || std::ranges::any_of(ranks_, replaces)) return;
    const auto shortfall = [&] {
      std::pair<size_t, uint64_t> sum;
      for (const ObservedReplay& rank : observed_) {
        sum.first += stopped_early(rank.result) && !rank.result.reproduced;
        sum.second += rank.result.checks_failed;
      }
      return sum;
    };
    const auto with_them = shortfall();
    for (const bool leaves_them : {true, false}) {
      for (replay::Request& rank : ranks_) rank.mendings.leaves_shared_pages = leaves_them;
      observe();
      if (shortfall() <= with_them) return;
    }
  }

  void mend() {
    bool is_mended = false;
    for (size_t place = 0; place < ranks_.size(); ++place) {
      if (auto mendings = find_mendings(runner_, focus_on(ranks_, place), observed_[place].result)) {
        ranks_[place].mendings = std::move(*mendings);
        is_mended = true;
      }
    }
    if (is_mended) observe();
  }

  // Now that it is known which dispatches hang, those can be followed instruction by instruction.
  void watch_polls() {
    if (!touches_) touches_ = &own_touches_.emplace(focus_on(asked_, 0));
    if (runner_.device().kind() != DeviceKind::emulator) return;
    std::vector<ReplaySetup> setups = plain_setups();
    for (size_t place = 0; place < setups.size(); ++place) {
      const replay::Result& result = observed_[place].result;
      if (result.outcome == replay::Outcome::hang) setups[place].settings.polling_dispatch = result.failure->operation;
    }
    std::vector<ObservedReplay> again = sort_out(runner_.run_all(std::move(setups)), {});
    for (size_t place = 0; place < again.size(); ++place) {
      std::optional<emulator::ProgressRecord>&known = observed_[place].records.progress,
      &fuller = again[place].records.progress;
      if (known && fuller && known->work.correlation == fuller->work.correlation)
        known->polls = std::move(fuller->polls);
    }
  }

  void explain(size_t place) {
    Requests mended = asked_;
    for (size_t rank = 0; rank < mended.size(); ++rank) mended[rank].mendings = ranks_[rank].mendings;
    const replay::Request request = focus_on(std::move(mended), place);
    ObservedReplay& observed = observed_[place];
    replay::Result& result = observed.result;
    if (stopped_early(result)) {
      const bool needs_bounds = options_.is_for_people && !options_.checks.has(isa::Check::bounds);
      explain_failure(request, needs_bounds ? with_bounds(runner_, request, observed) : observed.records, result);
    }
    const Flaws& flaws = observed.records.flaws;
    if (!request.watch.empty()) explain_writes(request, flaws, result);
    explain_flaws(request, flaws, result);
    doubt_races_if_supplied(result);
    explain_stale_pointers(request, briefings_[place].stale_pointers, flaws, result);
    if (checks_races()) add_races(runner_, request, observed);
    std::ranges::move(briefings_[place].notes, std::back_inserter(result.notes));
    if (!request.watch.empty() && std::ranges::count(result.findings, FindingKind::write, &Finding::kind) == 0) {
      result.notes.emplace_back("Nothing changed the watched bytes. `hsarr dump` shows the recorded addresses.");
    }
  }

  const ReplayRunner& runner_;
  const InvestigationOptions& options_;
  const Requests asked_;
  const size_t own_place_;
  Requests ranks_;  // With what the options and the mendings add.
  std::vector<Briefing> briefings_;
  std::vector<ObservedReplay> observed_;
  std::optional<Touches> own_touches_;
  Touches* touches_;
};

}  // namespace

DeviceOptions device_for(const Checks& checks, DeviceOptions options) {
  if (checks.any() && !options.kind) options.kind = DeviceKind::emulator;
  return options;
}

replay::Result investigate(const ReplayRunner& runner, const replay::Request& request,
                           const InvestigationOptions& options) {
  if (options.checks.any() && runner.device().kind() == DeviceKind::gpu) {
    throw Error("--check needs the emulator, which sees each access and each operation; use --device emulator");
  }
  return Investigation(runner, request, options).run();
}

}  // namespace hsarr::engine
