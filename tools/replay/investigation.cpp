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
constexpr double kSecondsForPolling = 1.5;  // The emulator reports on a dispatch after 0.25 s, 0.5 s and 1 s.

// One replay, with what the emulator had to say.
struct Hearing {
  replay::Result result;
  LastWords words;
  std::optional<emulator::NanRecord> first_nan;
  analysis::SeenAccesses accesses;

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

// A dispatch that never finished in the recording need not have the whole timeout if its waves only poll, and the trace
// has nothing left that could release them. Any other is replayed again, and gets it. A user who raises the timeout
// above the default means to wait.
Hearing hear_without_idling(const ReplayRunner& runner, const replay::Request& request, const Inquiry& inquiry) {
  if (runner.device().kind() == DeviceKind::gpu || request.timeout <= kSecondsForPolling ||
      request.timeout > replay::Request().timeout) {
    return hear(runner, request, inquiry);
  }
  replay::Request hurried = request;
  hurried.last_timeout = kSecondsForPolling;
  Hearing hearing = hear(runner, hurried, inquiry);
  if (!hearing.result.cut_short) return hearing;
  if (!hearing.words.progress || !hearing.words.progress->polling) return hear(runner, request, inquiry);
  hearing.result.notes.push_back(
      fmt::format("The waves only polled, and the trace has nothing left to release them, so the replay stopped early. "
                  "A --timeout above {} waits in full.",
                  replay::Request().timeout));
  return hearing;
}

Hearing hear_and_settle(const ReplayRunner& runner, replay::Request request, const Inquiry& inquiry) {
  Hearing plain = hear_without_idling(runner, request, inquiry);
  if (auto resets = resets_that_explain(runner, request, plain.result)) {
    request.resets = std::move(resets);
    Hearing with_resets = hear_without_idling(runner, request, inquiry);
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
