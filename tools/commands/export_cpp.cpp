#include <fmt/core.h>
#include <unistd.h>

#include "analysis/reproducer/reproducer.h"
#include "analysis/wording.h"
#include "format/text.h"
#include "hsarr/error.h"
#include "tools/commands/commands.h"
#include "tools/reduction/reduction.h"

namespace hsarr::tools {
namespace {

namespace fs = std::filesystem;

// Returns how many checks the project lacks.
uint64_t write_project(TraceReader& trace, const replay::Result& result, const fs::path& directory) {
  const fs::path beside = fmt::format("{}.{}.partial", directory.string(), getpid());
  try {
    const uint64_t unchecked = analysis::write_reproducer(trace, supplies_of(result), beside);
    fs::rename(beside, directory);
    return unchecked;
  } catch (...) {
    std::error_code ignored;
    fs::remove_all(beside, ignored);
    throw;
  }
}

fs::path build(const fs::path& project, const fs::path& in) {
  using Arguments = std::vector<std::string>;
  for (const Arguments& step : {Arguments{"cmake", "-S", project, "-B", in}, Arguments{"cmake", "--build", in}}) {
    Exit exit;
    try {
      exit = run({.arguments = step, .capture_output = true});
    } catch (const Error& error) {
      exit = {.status = kExitUsage, .errors = error.what()};
    }
    if (exit.status == 0) continue;
    throw Unsupported(
        fmt::format("{} is written but untried, since it does not build here; that takes CMake, a C++20 "
                    "compiler and ROCr's headers:\n{}",
                    project.string(), exit.errors));
  }
  return in / "reproducer";
}

}  // namespace

int export_cpp(const ExportOptions& options) {
  TraceReader trace(options.request.trace);
  const fs::path directory = (fs::absolute(options.output) / "").parent_path();
  if (fs::exists(directory) && !(fs::is_directory(directory) && fs::is_empty(directory))) {
    throw Error(fmt::format("{} exists; give -o a new or empty folder", options.output.string()));
  }
  const ReplayRunner runner(options.request.trace, options.device);
  const double timeout = options.request.timeout;
  const replay::Result result = runner.run({.trace = trace.path(), .timeout = timeout, .list_supplies = true});
  if (result.outcome == replay::Outcome::unsupported) throw Unsupported(result.failure->message);
  if (const uint64_t unchecked = write_project(trace, result, directory)) {
    fmt::print(stderr, "hsarr: the project lacks {}, of which the trace keeps only a hash\n",
               analysis::counted(unchecked, "check"));
  }

  const Exit exit = run({.arguments = {build(directory, runner.scratch_file("build")), fmt::format("{}", timeout)},
                         .environment = runner.device().environment(),
                         .capture_output = true});
  const std::vector<std::string_view> lines = split(exit.output, "\n");
  fmt::print("Wrote {}\nBuilt and run on the {}, it exits with status {}: {}\n", options.output.string(),
             name(runner.device().kind()), exit.status, lines.empty() ? "no output" : printable(lines.back()));
  if (exit.status == exit_status(result)) return kExitOk;
  fmt::print(stderr,
             "hsarr: but the trace replays to {}\nhsarr: the project moves buffers and runs one operation at a time, "
             "so send the trace itself\n",
             outcome_text(result));
  return kExitDiffers;
}

}  // namespace hsarr::tools
