#include <fmt/core.h>

#include "analysis/output_file.h"
#include "format/text.h"
#include "tools/commands/commands.h"
#include "tools/regression/examiner.h"

namespace hsarr::tools {
namespace {

void note_baseline(const Baseline& baseline, const TestReport& report, bool whole_corpus) {
  if (baseline.stacks().empty()) return;
  for (const std::string& stack : baseline.stacks()) fmt::print(stderr, "hsarr: the baseline was {}\n", stack);
  std::set<std::string> names;
  for (const Verdict& verdict : report.verdicts) {
    if (const Baseline::Entry* entry = baseline.find(verdict.trace, verdict.id)) {
      names.insert({entry->name, printable(verdict.trace.name)});
    } else {
      fmt::print(stderr, "hsarr: {} is not in the baseline\n", printable(verdict.trace.path.native()));
    }
  }
  for (const Baseline::Entry& entry : baseline.entries()) {
    if (whole_corpus && !names.contains(entry.name)) {
      fmt::print(stderr, "hsarr: {} is in the baseline, but was not run\n", printable(entry.name));
    }
  }
}

}  // namespace

int test_corpus(const TestOptions& given) {
  const Shard shard = Shard::parse(given.shard);
  const std::vector<CorpusEntry> corpus = find_traces(given.paths);
  const Expectations expectations = given.expect.empty() ? Expectations() : Expectations(given.expect);
  const Baseline baseline(given.baselines);
  // A path that cannot be written must not come to light after hours of replays.
  for (const std::string& output : {given.junit, given.save}) {
    if (!output.empty()) const PendingFile trial(output);
  }

  TestOptions options = given;
  options.device.kind = device_or_gpu(given.device);
  const Device device(*options.device.kind, options.device);
  for (const Expectation& line : expectations.unused_by(corpus)) {
    fmt::print(stderr, "hsarr: {}:{}: no trace is called '{}'\n", options.expect, line.line, printable(line.pattern));
  }

  const auto show = [&](const std::string& text) {
    if (!options.json) fmt::print("{}", text);
    std::fflush(stdout);
  };
  show(table_header());
  TestReport report{.device = device.kind(), .driver = device.driver_version()};
  report.verdicts = Examiner(options, expectations, baseline).examine(shard.of(corpus), [&](const Verdict& verdict) {
    show(table_row(verdict));
  });
  fmt::print("{}", options.json ? report.json() : report.summary());
  std::fflush(stdout);
  note_baseline(baseline, report, shard.count == 1);

  if (!options.junit.empty()) analysis::write_whole(options.junit, report.junit());
  if (!options.save.empty() && !report.nothing_ran()) analysis::write_whole(options.save, report.json());
  return report.failed() == 0 && !report.nothing_ran() ? kExitOk : kExitDiffers;
}

}  // namespace hsarr::tools
