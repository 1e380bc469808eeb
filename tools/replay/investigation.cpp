#include "tools/replay/investigation.h"

#include <fmt/core.h>

#include "analysis/wording.h"
#include "hsarr/error.h"
#include "tools/replay/explanation.h"
#include "tools/replay/report.h"

namespace hsarr::tools {
namespace {

constexpr size_t kRecordsInMemory = 256;
constexpr size_t kMaxRaces = 100;
constexpr int kMostMendings = 8;  // Each takes a few replays. What is left stays `timing_dependent`.

// One replay, with what the emulator had to say.
struct Hearing {
  replay::Result result;
  LastWords words;
  std::optional<emulator::NanRecord> first_nan;
  analysis::SeenAccesses accesses;
  bool protection_changed = false;

  void take(emulator::Record& record, const Inquiry& inquiry);
};

std::vector<Range> as_ranges(const std::vector<isa::AddressRange>& spans) {
  std::vector<Range> ranges;
  ranges.reserve(spans.size());
  for (const auto [address, size] : spans) ranges.push_back(Range::of(address, size));
  return ranges;
}

// The runtime's own kernels, which do its copies, have no correlation.
void Hearing::take(emulator::Record& record, const Inquiry& inquiry) {
  if (const auto* stop = std::get_if<emulator::StopRecord>(&record)) {
    if (!words.stop) words.stop = *stop;
  } else if (auto* progress = std::get_if<emulator::ProgressRecord>(&record)) {
    if (result.failure && result.failure->operation == progress->work.correlation)
      words.progress = std::move(*progress);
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
    if (inquiry.on_accesses) inquiry.on_accesses(seen->work.correlation, ranges);
    if (inquiry.checks.races) accesses.kernels[seen->work.correlation] = std::move(ranges);
  }
}

Hearing hear(const ReplayRunner& runner, const replay::Request& request, const Inquiry& inquiry) {
  emulator::Settings settings = runner.device().settings();
  settings.report = runner.scratch_file("report");
  settings.report_accesses = inquiry.checks.races || inquiry.on_accesses;
  settings.report_nans = inquiry.checks.nans;
  Hearing hearing{inquiry.output.empty() ? runner.run(request, settings)
                                         : runner.record(request, settings, inquiry.output)};

  emulator::ReportReader report(settings.report);
  for (std::vector<emulator::Record> records; !(records = report.read(kRecordsInMemory)).empty();) {
    for (emulator::Record& record : records) hearing.take(record, inquiry);
  }
  std::filesystem::remove(settings.report);
  return hearing;
}

// A replay of the trace's own kernels that leaves nothing behind.
replay::Request as_trial(replay::Request request) {
  request.save_to.clear();
  request.code_object.clear();
  return request;
}

// The bytes of early supplies that the work which was waiting then goes on to write.
std::vector<replay::Supply> results_among(const std::vector<replay::EarlySupply>& supplies, const ReplayRunner& runner,
                                          const replay::Request& request) {
  if (supplies.empty()) return {};
  std::vector<replay::Supply> results;
  const auto take = [&](uint64_t operation, const analysis::KernelAccesses& accesses) {
    const auto came_before = [&](const replay::EarlySupply& supply) { return supply.operations.end <= operation; };
    RangeSet written;
    for (const Range range : accesses.writes) written.add(range);
    for (const Range range : accesses.atomic_writes) written.add(range);
    for (auto next = std::ranges::partition_point(supplies, came_before);
         next != supplies.end() && next->operations.contains(operation); ++next) {
      for (const Range part : written.within(next->bytes)) results.push_back({next->event, part.begin, part.size()});
    }
  };
  hear(runner, as_trial(request), {.on_accesses = take});
  return results;
}

bool went_well(const replay::Result& result) { return !result.failure || result.reproduced; }

// The recorder may find a store that released some work only together with that work's results, or miss it. The
// emulator can tell which bytes are results, and what the work polls. Gives a request that makes up for it, if one
// takes the replay further. What goes wrong after that may need mending of its own.
std::optional<replay::Request> with_turns_mended(const ReplayRunner& runner, const replay::Request& request,
                                                 replay::Result result) {
  if (runner.device().kind() == DeviceKind::gpu || result.outcome == replay::Outcome::match || result.reproduced) {
    return std::nullopt;
  }
  if (result.failure && result.failure->kind == "too_slow") return std::nullopt;
  std::optional<replay::Request> best;
  const auto adopt_if_better = [&](const replay::Request& mended) {
    replay::Result tried = runner.run(as_trial(mended));
    const auto progress = [](const replay::Result& run) { return std::pair(run.dispatches, run.failure->event); };
    if (!went_well(tried) && (!result.failure || progress(tried) <= progress(result))) return false;
    best = mended;
    result = std::move(tried);
    return true;
  };
  bool improved = true;
  for (int round = 0; round < kMostMendings && improved && !(best && went_well(result)); ++round) {
    replay::Request mended = best.value_or(request);
    const std::vector<replay::Supply> results = results_among(result.early_supplies, runner, mended);
    mended.withheld.insert(mended.withheld.end(), results.begin(), results.end());
    improved = !results.empty() && adopt_if_better(mended);
    if (improved || mended.infers_stores || !result.failure || result.failure->kind != "timing_dependent") continue;
    mended.infers_stores = true;
    improved = adopt_if_better(mended);
  }
  return best;
}

Hearing hear_and_settle(const ReplayRunner& runner, replay::Request request, const Inquiry& inquiry) {
  Hearing plain = hear(runner, request, inquiry);
  if (auto mended = with_turns_mended(runner, request, plain.result)) {
    request = std::move(*mended);
    if (!request.save_to.empty()) std::filesystem::remove(request.save_to);
    plain = hear(runner, request, inquiry);
  }
  if (auto resets = resets_that_explain(runner, request, plain.result)) {
    request.resets = std::move(resets);
    Hearing with_resets = hear(runner, request, inquiry);
    settle_doubts(runner, request, inquiry.witnesses, with_resets.result);
    return with_resets;
  }
  settle_doubts(runner, request, inquiry.witnesses, plain.result);
  return plain;
}

void add_races(const replay::Request& request, Hearing& hearing) {
  replay::Result& result = hearing.result;
  TraceReader trace(request.trace);
  hearing.accesses.host_stores = result.supplies;
  auto [races, notes] = analysis::find_races(trace, hearing.accesses);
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

replay::Result investigate(const ReplayRunner& runner, const replay::Request& request, const Inquiry& inquiry) {
  if (inquiry.checks.any() && runner.device().kind() == DeviceKind::gpu) {
    throw Error("--check needs the emulator, which sees each access and each operation; use --device emulator");
  }
  replay::Request asked = request;
  asked.list_supplies |= inquiry.checks.races;
  Hearing hearing = hear_and_settle(runner, asked, inquiry);
  if (stopped_early(hearing.result)) explain_failure(request, hearing.words, hearing.result);
  if (inquiry.checks.races) add_races(request, hearing);
  if (hearing.first_nan) explain_nan(request, *hearing.first_nan, hearing.result);
  if (!request.watch.empty() && std::ranges::count(hearing.result.findings, "write", &replay::Failure::kind) == 0) {
    hearing.result.notes.emplace_back("Nothing changed the watched bytes. `hsarr dump` shows the recorded addresses.");
  }
  return std::move(hearing.result);
}

}  // namespace hsarr::tools
