#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "analysis/output_file.h"
#include "analysis/reduce/scrub.h"
#include "analysis/wording.h"
#include "model/walk.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {
namespace {

namespace fs = std::filesystem;

uint64_t dispatches_in(const Paths& traces) {
  uint64_t count = 0;
  for (const fs::path& trace : traces) count += count_dispatches(trace);
  return count;
}

void report(const MinimizeFlags& options, const Minimized& made) {
  const uint64_t before = dispatches_in(options.job.with(options.trace)), after = dispatches_in(made.files);
  const bool is_job = made.files.size() > 1;
  std::vector<std::string> names, remains;
  uint64_t bytes = 0;
  for (const fs::path& file : made.files) {
    TraceReader trace(file);
    bytes += trace.file_size();
    names.push_back(made.is_final && !is_job ? options.output : file);
    for (const std::string& line :
         options.scrub&& made.is_final ? analysis::list_remains(trace) : std::vector<std::string>())
      remains.push_back(is_job ? fmt::format("{}: {}", file.filename().string(), line) : line);
  }
  const FailureTest& test = made.test;
  if (options.json) {
    nlohmann::ordered_json json{
        {"dispatches_before", before}, {"dispatches_after", after}, {"replays", test.replays()}};
    if (is_job) json["traces"] = names;
    if (options.scrub) json["remains"] = remains;
    return print_json(json);
  }
  fmt::print("The {}: {}\nWrote {} ({}): {} of {}, after {} on the {}.\n", options.value.empty() ? "failure" : "value",
             test.description(), fmt::join(names, " "), analysis::size_text(bytes), after,
             analysis::counted(before, "dispatch", "dispatches"), analysis::counted(test.replays(), "replay"),
             name(made.device));
  if (!remains.empty()) fmt::print("Beside addresses, sizes, times, versions and the GPU's model, it still holds:\n");
  for (const std::string& line : remains) fmt::print("  {}\n", line);
}

}  // namespace

int minimize(const MinimizeFlags& options) {
  analysis::require_distinct(options.output, options.trace);
  analysis::require_writable(options.output);
  std::ranges::for_each(options.job.with(options.trace), warn_of_damage);
  minimize_trace(options, [&](const Minimized& made) {
    if (!made.is_final)
      warn("interrupted; {}", made.files.empty() ? "nothing smaller has failed yet" : "keeping the best so far");
    if (!made.files.empty()) report(options, made);
  });
  return kExitOk;
}

}  // namespace hsarr::tools
