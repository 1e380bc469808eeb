#include "tools/replay/investigation.h"

#include <fmt/core.h>

#include "analysis/wording.h"
#include "hsarr/error.h"
#include "tools/replay/explanation.h"
#include "tools/replay/mending.h"
#include "tools/replay/report.h"

namespace hsarr::tools {
namespace {

constexpr size_t kMaxRaces = 100;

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
  consume_report(settings.report, [&](emulator::Record& record) { hearing.take(record, inquiry); });
  return hearing;
}

Hearing hear_and_settle(const ReplayRunner& runner, replay::Request request, const Inquiry& inquiry) {
  Hearing hearing = hear(runner, request, inquiry);
  if (auto mendings = find_mendings(runner, request, hearing.result)) {
    request.mendings = std::move(*mendings);
    if (!request.save_to.empty()) std::filesystem::remove(request.save_to);
    hearing = hear(runner, request, inquiry);
  }
  settle_doubts(runner, request, inquiry.witnesses, hearing.result);
  return hearing;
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
