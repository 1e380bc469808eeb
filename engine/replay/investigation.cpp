#include "engine/replay/investigation.h"

#include <fmt/core.h>

#include "analysis/races/fences.h"
#include "analysis/wording.h"
#include "engine/replay/explanation.h"
#include "engine/replay/mending.h"
#include "engine/replay/report.h"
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
  bool protection_changed = false;

  void take(emulator::Record record, const InvestigationOptions& options);
};

std::vector<Range> as_ranges(const std::vector<isa::AddressRange>& spans) {
  std::vector<Range> ranges;
  ranges.reserve(spans.size());
  for (const auto [address, size] : spans) ranges.push_back(Range::of(address, size));
  return ranges;
}

// The runtime's own kernels, which do its copies, have no correlation.
void ObservedReplay::take(emulator::Record record, const InvestigationOptions& options) {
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
  } else if (const auto* seen = std::get_if<emulator::AccessRecord>(&record)) {
    const auto& [reads, writes, atomic_reads, atomic_writes, fenced, inexact] = seen->accesses;
    analysis::KernelAccesses ranges{as_ranges(reads), as_ranges(writes), as_ranges(atomic_reads),
                                    as_ranges(atomic_writes), fenced};
    if (options.on_accesses) options.on_accesses(seen->work.correlation, ranges);
    if (options.checks.has(isa::Check::races)) accesses.kernels[seen->work.correlation] = std::move(ranges);
  }
}

ObservedReplay observe(const ReplayRunner& runner, const replay::Request& request, const InvestigationOptions& options,
                       const isa::CheckRequest& checking) {
  emulator::Settings settings = runner.device().settings();
  settings.report_accesses = options.checks.has(isa::Check::races) || options.on_accesses;
  settings.checking = checking;
  ReplayOutput output = options.output.empty() ? runner.run(request, settings, options.tapes)
                                               : runner.record(request, settings, options.output);
  if (options.memory) *options.memory = std::move(output.memory);
  ObservedReplay observed{std::move(output.result)};
  for (emulator::Record& record : output.records) observed.take(std::exchange(record, {}), options);
  return observed;
}

ObservedReplay observe_and_settle(const ReplayRunner& runner, replay::Request request,
                                  const InvestigationOptions& options, const isa::CheckRequest& checking) {
  ObservedReplay observed = observe(runner, request, options, checking);
  if (auto mendings = find_mendings(runner, request, observed.result)) {
    request.mendings = std::move(*mendings);
    observed = observe(runner, request, options, checking);
  }
  settle_doubts(runner, request, options.witnesses, observed.result);
  return observed;
}

// Runs the same work again, only to ask the emulator something.
Flaws replay_asking(const ReplayRunner& runner, replay::Request request, const replay::Result& first,
                    const isa::CheckRequest& checking) {
  request.mendings = first.mendings;
  request.wanted_memory = {};
  request.watch = {};
  return observe(runner, request, {}, checking).records.flaws;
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
  replay::Request listing = request;
  listing.list_supplies |= options.checks.has(isa::Check::races);
  Briefing briefing = briefing_for(request, options.checks.kinds);
  // Work that never finished may be a hang, and would take all of the longer time.
  if (options.checks.any() && !briefing.has_unfinished_work) listing.timeout *= kSlowdownByChecks;
  if (!request.watch.empty()) {
    briefing.request.questions.emplace(
        0, isa::Question{{request.watch.begin, request.watch.size()}, isa::Question::Wanted::last_change});
  }
  ObservedReplay observed = observe_and_settle(runner, listing, options, briefing.request);
  replay::Result& result = observed.result;
  if (stopped_early(result)) {
    const bool needs_bounds = options.is_for_people && !options.checks.has(isa::Check::bounds);
    explain_failure(request, needs_bounds ? with_bounds(runner, request, observed) : observed.records, result);
  }
  const Flaws& flaws = observed.records.flaws;
  if (!request.watch.empty()) explain_writes(request, flaws, result);
  explain_flaws(request, flaws, result);
  doubt_races_if_supplied(result);
  explain_stale_pointers(request, briefing.stale_pointers, flaws, result);
  if (options.checks.has(isa::Check::races)) add_races(runner, request, observed);
  sift_findings(options.checks.suppressions, result);
  std::ranges::move(briefing.notes, std::back_inserter(result.notes));
  if (!request.watch.empty() && std::ranges::count(observed.result.findings, FindingKind::write, &Finding::kind) == 0) {
    observed.result.notes.emplace_back("Nothing changed the watched bytes. `hsarr dump` shows the recorded addresses.");
  }
  return std::move(observed.result);
}

}  // namespace hsarr::engine
