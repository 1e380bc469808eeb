#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analysis/output_file.h"
#include "analysis/reduce/scrub.h"
#include "analysis/wording.h"
#include "model/walk.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {
namespace {

namespace fs = std::filesystem;

void report(const MinimizeFlags& options, const FailureTest& test, DeviceKind device, const fs::path& best,
            const fs::path& shown_as) {
  const uint64_t before = count_dispatches(options.trace), after = count_dispatches(best);
  TraceReader trace(best);
  const auto remains =
      options.scrub && shown_as == options.output ? analysis::list_remains(trace) : std::vector<std::string>();
  if (options.json) {
    nlohmann::ordered_json json{
        {"dispatches_before", before}, {"dispatches_after", after}, {"replays", test.replays()}};
    if (options.scrub) json["remains"] = remains;
    return print_json(json);
  }
  fmt::print("The {}: {}\nWrote {} ({}): {} of {}, after {} on the {}.\n", options.value.empty() ? "failure" : "value",
             test.description(), shown_as.string(), analysis::size_text(trace.file_size()), after,
             analysis::counted(before, "dispatch", "dispatches"), analysis::counted(test.replays(), "replay"),
             name(device));
  if (!remains.empty()) fmt::print("Beside addresses, sizes, times, versions and the GPU's model, it still holds:\n");
  for (const std::string& line : remains) fmt::print("  {}\n", line);
}

}  // namespace

int minimize(const MinimizeFlags& options) {
  analysis::require_distinct(options.output, options.trace);
  analysis::require_writable(options.output);
  warn_of_damage(options.trace);
  minimize_trace(options, [&](const Minimized& made) {
    if (!made.is_final)
      warn("interrupted; {}", made.file.empty() ? "nothing smaller has failed yet" : "keeping the best so far");
    if (!made.file.empty())
      report(options, made.test, made.device, made.file, made.is_final ? options.output : made.file);
  });
  return kExitOk;
}

}  // namespace hsarr::tools
