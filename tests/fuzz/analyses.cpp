#include "tests/fuzz/analyses.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "analysis/check/lint.h"
#include "analysis/decode/operation_facts.h"
#include "analysis/diff/diff.h"
#include "analysis/dump/dump.h"
#include "analysis/export/extract.h"
#include "analysis/export/html_report.h"
#include "analysis/export/perfetto.h"
#include "analysis/races/fences.h"
#include "analysis/races/races.h"
#include "analysis/reduce/rewriter.h"
#include "analysis/reduce/scrub.h"
#include "analysis/reduce/trim.h"
#include "analysis/reproducer/reproducer.h"
#include "engine/checks/briefing.h"
#include "model/walk.h"
#include "tools/commands/inspect_code.h"

namespace hsarr::fuzz {
namespace {

// Removed with all that it holds.
struct OutputFolder {
  OutputFolder() { std::filesystem::create_directory(path); }
  OutputFolder(const OutputFolder&) = delete;
  ~OutputFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  const std::filesystem::path path = std::filesystem::temp_directory_path() / fmt::format("hsarr-fuzz-{}", getpid());
};

void info(TraceReader& trace) {
  const analysis::Summary summary = analysis::summarize(trace, tools::inspect_code);
  summary_text(summary);
  summary_json(summary).dump();
}

template <bool kJson>
void dump(TraceReader& trace) {
  static std::FILE* const nowhere = std::fopen("/dev/null", "w");
  analysis::dump(trace, {.json = kJson, .data = kJson}, nowhere);
}

void check(TraceReader& trace) {
  const analysis::Findings findings = analysis::lint(trace);
  findings_text(findings);
  findings_json(findings).dump();
}

void export_html(TraceReader& trace) {
  analysis::html_report({{trace}}, {analysis::summarize(trace, tools::inspect_code)}, {});
}

void export_perfetto(TraceReader& trace) { analysis::export_perfetto({{trace}}, OutputFolder().path / "timeline"); }

void export_cpp(TraceReader& trace) { analysis::write_reproducer(trace, {}, OutputFolder().path); }

void extract(TraceReader& trace) {
  analysis::plan_buffers(trace, count_dispatches(trace.path()) / 2, analysis::BufferChoice::all_used);
}

void explain(TraceReader& trace) {
  Finding failure;
  const analysis::OperationFacts scene(trace, 2);
  scene.identify(failure);
  if (scene.kernel()) scene.code_at(scene.packet()->dispatch().kernel_object);
}

void find_races(TraceReader& trace) {
  analysis::SeenAccesses seen;
  for (const analysis::Step& step : analysis::steps_of(trace, {})) {
    seen.kernels.add(step.operation, {.reads = step.footprint.reads, .writes = step.footprint.writes});
  }
  analysis::find_races(trace, seen);
  analysis::find_missing_fences(trace, seen);
  engine::brief(trace, {isa::Check::bounds, isa::Check::uninit});
}

// Beside a twin that takes all that it offers.
void join_job(TraceReader& trace) {
  std::vector<Rank> ranks(2, Rank(trace));
  ++ranks[1].pid;
  for (Share& share : ranks[1].shares) share.offers = false;
  const Job job(ranks);
  for (const Rank& rank : job.ranks()) job.membership(rank);
  job.views();
  job.notes();
}

void trim(TraceReader& trace) {
  const auto zeros = [](uint64_t, const std::vector<Range>& ranges) -> std::optional<File> {
    uint64_t size = 0;
    for (const Range range : ranges) size += std::min(range.size(), kMiB);
    File file(memfd_create("memory", 0));
    if (size >= kMiB || ftruncate(file.descriptor(), static_cast<off_t>(size)) != 0) return std::nullopt;
    return file;
  };
  const analysis::Cut cut = analysis::find_cut(trace, Range::of(count_dispatches(trace.path()) / 2, 1));
  analysis::Trimmer(trace, cut).write({}, zeros, OutputFolder().path / "trimmed");
}

// As a trial of `minimize` does, and then `diff` on the two.
void leave_out_steps(TraceReader& trace) {
  const OutputFolder folder;
  analysis::Rewriter rewriter(trace, folder.path / "reduced");
  walk_steps(trace, analysis::steps_of(trace, {}), [&](Event event, uint64_t number, const analysis::Step* step) {
    step&& number % 3 != 0 ? rewriter.keep(event, step->footprint) : rewriter.offer(event, step);
  });
  rewriter.finish();
  TraceReader reduced(folder.path / "reduced");
  analysis::list_remains(reduced);
  const analysis::Comparison comparison = analysis::compare(trace, reduced);
  comparison_text(comparison);
  comparison_json(comparison).dump();
}

}  // namespace

std::span<const Analysis> analyses() {
  static constexpr Analysis kAll[] = {info,       dump<false>, dump<true>, check,      export_html, export_perfetto,
                                      export_cpp, extract,     explain,    find_races, trim,        leave_out_steps,
                                      join_job};
  return kAll;
}

}  // namespace hsarr::fuzz
