#include <fmt/core.h>
#include <sys/stat.h>

#include "analysis/output_file.h"
#include "base/destination.h"
#include "base/text.h"
#include "engine/recording/origin.h"
#include "engine/regression/corpus_tester.h"
#include "hsarr/error.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {
namespace {

void note_baseline(const Baseline& baseline, const TestReport& report, bool whole_corpus) {
  if (baseline.stacks().empty()) return;
  for (const std::string& stack : baseline.stacks()) warn("the baseline was {}", stack);
  std::set<std::string> names;
  for (const Verdict& verdict : report.verdicts) {
    if (const Baseline::Entry* entry = baseline.find(verdict.trace, verdict.id)) {
      names.insert({entry->name, printable(verdict.trace.name)});
    } else {
      warn("{} is not in the baseline", printable(verdict.trace.path.native()));
    }
  }
  for (const Baseline::Entry& entry : baseline.entries()) {
    if (whole_corpus && !names.contains(entry.name)) {
      warn("{} is in the baseline, but was not run", printable(entry.name));
    }
  }
}

Paths paths_in(const std::vector<CorpusEntry>& corpus) {
  Paths all;
  for (const CorpusEntry& entry : corpus) std::ranges::copy(entry.paths(), std::back_inserter(all));
  return all;
}

// A path that cannot be written must not come to light after hours of replays. A new baseline may replace the old.
void require_new_outputs(const TestOptions& options, const std::vector<CorpusEntry>& corpus) {
  for (const std::filesystem::path output : {options.junit, options.save}) {
    if (output.empty()) continue;
    if (output.extension() == ".hsarr") {  // As when the shell makes `--save *.hsarr` name the first trace.
      throw Error(fmt::format("{} is the name of a trace; name another file for the results", output.string()));
    }
    for (const std::filesystem::path& trace : paths_in(corpus)) analysis::require_distinct(output, trace);
    analysis::require_distinct(output, options.expect, "--expect file");
    analysis::require_writable(output);
  }
  if (options.junit.empty()) return;
  for (const std::string& file : options.baselines) analysis::require_distinct(options.junit, file, "baseline");
  if (options.junit == options.save) throw Error("--junit and --save name the same file; give each its own");
}

// Unlike a trace, results are for others to read, such as a CI system's own user.
void write_results(const std::filesystem::path& path, const std::string& text) {
  analysis::write_whole(path, text);
  const mode_t mask = umask(0);
  umask(mask);
  if (const auto file = file_behind(path)) chmod(file->c_str(), 0666 & ~mask);
}

// `test` never falls back to the emulator, where a broken GPU would look like a pass.
void require_own_traces(const std::vector<CorpusEntry>& corpus) {
  for (const std::filesystem::path& trace : paths_in(corpus)) {
    if (std::error_code absent; !std::filesystem::exists(trace, absent) || is_own_trace(trace)) continue;
    throw Error(fmt::format("{} was not recorded by you on this machine; if you trust the traces, pass --device gpu",
                            printable(trace.native())));
  }
}

}  // namespace

int test_corpus(const TestOptions& given) {
  const std::vector<CorpusEntry> corpus = find_traces(given.paths);
  const Expectations expectations = given.expect.empty() ? Expectations() : Expectations(given.expect);
  const Baseline baseline(given.baselines);
  require_new_outputs(given, corpus);

  TestOptions options = given;
  const DeviceOptions asked = device_for(given.checks, given.device);
  options.device.kind = device_or_gpu(asked);
  if (!asked.kind) require_own_traces(given.shard.of(corpus));
  // Checks slow kernels down.
  options.request.time_kernels = (!options.save.empty() || !options.baselines.empty()) && !options.checks.any();
  const Device device(*options.device.kind, options.device);
  for (const Expectation& line : expectations.unused_by(corpus)) {
    warn("{}:{}: no trace is called '{}'", options.expect, line.line, printable(line.pattern));
  }

  const auto show = [&](const std::string& text) {
    if (!options.json) fmt::print("{}", text);
    flush_output();
  };
  show(table_header());
  TestReport report{.device = device.kind(), .driver = device.driver_version()};
  report.verdicts =
      CorpusTester(options, expectations, baseline).test(options.shard.of(corpus), [&](const Verdict& verdict) {
        show(table_row(verdict));
      });
  if (!options.junit.empty()) write_results(options.junit, report.junit());
  if (!options.save.empty() && !report.nothing_ran()) write_results(options.save, report.json());
  fmt::print("{}", options.json ? report.json() : report.summary());
  note_baseline(baseline, report, options.shard.count == 1);
  return report.failed() == 0 && !report.nothing_ran() ? kExitOk : kExitDiffers;
}

}  // namespace hsarr::tools
