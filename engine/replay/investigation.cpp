#include "engine/replay/investigation.h"

#include <fmt/core.h>

#include "analysis/wording.h"
#include "engine/replay/explanation.h"
#include "engine/replay/mending.h"
#include "engine/replay/report.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

constexpr size_t kMaxRaces = 100;

// One replay's result, with the emulator's records sorted by their use.
struct ObservedReplay {
  replay::Result result;
  FailureRecords records;
  std::optional<emulator::NanRecord> first_nan;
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
  } else if (const auto* nan = std::get_if<emulator::NanRecord>(&record)) {
    if (!first_nan && nan->work.correlation != 0) first_nan = *nan;
  } else if (const auto* seen = std::get_if<emulator::AccessRecord>(&record)) {
    const auto& [reads, writes, atomic_reads, atomic_writes, fenced, inexact] = seen->accesses;
    analysis::KernelAccesses ranges{as_ranges(reads), as_ranges(writes), as_ranges(atomic_reads),
                                    as_ranges(atomic_writes), fenced};
    if (options.on_accesses) options.on_accesses(seen->work.correlation, ranges);
    if (options.checks.races) accesses.kernels[seen->work.correlation] = std::move(ranges);
  }
}

ObservedReplay observe(const ReplayRunner& runner, const replay::Request& request,
                       const InvestigationOptions& options) {
  emulator::Settings settings = runner.device().settings();

  settings.report_accesses = options.checks.races || options.on_accesses;
  settings.report_nans = options.checks.nans;
  ReplayOutput output =
      options.output.empty() ? runner.run(request, settings) : runner.record(request, settings, options.output);
  if (options.memory) *options.memory = std::move(output.memory);
  ObservedReplay observed{std::move(output.result)};
  for (emulator::Record& record : output.records) observed.take(std::exchange(record, {}), options);
  return observed;
}

ObservedReplay observe_and_settle(const ReplayRunner& runner, replay::Request request,
                                  const InvestigationOptions& options) {
  ObservedReplay observed = observe(runner, request, options);
  if (auto mendings = find_mendings(runner, request, observed.result)) {
    request.mendings = std::move(*mendings);

    observed = observe(runner, request, options);
  }
  settle_doubts(runner, request, options.witnesses, observed.result);
  return observed;
}

void add_races(const replay::Request& request, ObservedReplay& observed) {
  replay::Result& result = observed.result;
  TraceReader trace(request.trace);
  observed.accesses.host_stores = result.supplies;
  auto [races, notes] = analysis::find_races(trace, observed.accesses);
  std::ranges::move(notes, std::back_inserter(result.notes));
  if (races.size() > kMaxRaces) {
    result.notes.push_back(fmt::format("These are the first {} races of {}.", kMaxRaces, races.size()));
    races.resize(kMaxRaces);
  }
  std::ranges::move(races, std::back_inserter(result.findings));
}

}  // namespace

DeviceOptions device_for(Checks checks, DeviceOptions options) {
  if (checks.any() && !options.kind) options.kind = DeviceKind::emulator;
  return options;
}

replay::Result investigate(const ReplayRunner& runner, const replay::Request& request,
                           const InvestigationOptions& options) {
  if (options.checks.any() && runner.device().kind() == DeviceKind::gpu) {
    throw Error("--check needs the emulator, which sees each access and each operation; use --device emulator");
  }
  replay::Request listing = request;
  listing.list_supplies |= options.checks.races;
  ObservedReplay observed = observe_and_settle(runner, listing, options);
  if (stopped_early(observed.result)) explain_failure(request, observed.records, observed.result);
  if (options.checks.races) add_races(request, observed);
  if (observed.first_nan) explain_nan(request, *observed.first_nan, observed.result);
  if (!request.watch.empty() && std::ranges::count(observed.result.findings, FindingKind::write, &Finding::kind) == 0) {
    observed.result.notes.emplace_back("Nothing changed the watched bytes. `hsarr dump` shows the recorded addresses.");
  }
  return std::move(observed.result);
}

}  // namespace hsarr::engine
