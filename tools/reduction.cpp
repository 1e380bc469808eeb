#include "tools/reduction.h"

#include <fmt/format.h>

#include "emulator/report.h"
#include "hsarr/error.h"

namespace hsarr::tools {
namespace {

constexpr size_t kRecordsAtOnce = 256;

void add_ranges(std::vector<Range>& to, const std::vector<isa::AddressRange>& ranges) {
  for (const auto [address, size] : ranges) to.push_back(Range::of(address, size));
}

void read_report(const std::filesystem::path& report, SurveyedReplay& replay) {
  emulator::ReportReader reader(report);
  for (auto records = reader.read(kRecordsAtOnce); !records.empty(); records = reader.read(kRecordsAtOnce)) {
    for (const emulator::Record& record : records) {
      if (const auto* stop = std::get_if<emulator::StopRecord>(&record); stop && stop->place) {
        replay.place =
            fmt::format("{} {} {}", stop->place->pc, fmt::join(stop->place->workgroup, ","), stop->place->thread);
      }
      const auto* seen = std::get_if<emulator::AccessRecord>(&record);
      if (!seen) continue;
      analysis::Footprint& footprint = replay.footprints[seen->work.correlation] = {.exact = true};
      add_ranges(footprint.reads, seen->accesses.reads);
      add_ranges(footprint.reads, seen->accesses.atomic_reads);
      add_ranges(footprint.reads, seen->accesses.atomic_writes);  // Most depend on what was there.
      add_ranges(footprint.writes, seen->accesses.writes);
      add_ranges(footprint.writes, seen->accesses.atomic_writes);
    }
  }
}

}  // namespace

void require_new_output(const std::filesystem::path& input, const std::filesystem::path& output) {
  if (std::error_code absent; std::filesystem::equivalent(input, output, absent)) {
    throw Error(fmt::format("{} is the trace itself; give -o another path", output.string()));
  }
  const PendingFile probe(output);
}

SurveyedReplay replay_for_footprints(const ReplayRunner& runner, const replay::Request& request,
                                     Dependencies dependencies) {
  emulator::Settings settings = runner.device().settings();
  settings.report = runner.scratch_file("accesses");
  settings.report_accesses = dependencies == Dependencies::accesses;
  SurveyedReplay replay{runner.run(request, runner.device().environment(settings))};
  read_report(settings.report, replay);
  std::filesystem::remove(settings.report);
  return replay;
}

analysis::Supplies supplies_of(const replay::Result& result) {
  analysis::Supplies supplies;
  for (const auto [event, address, size] : result.supplies) supplies[event].add(Range::of(address, size));
  return supplies;
}

}  // namespace hsarr::tools
