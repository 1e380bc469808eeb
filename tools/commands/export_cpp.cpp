#include <fmt/core.h>
#include <unistd.h>

#include "analysis/output_file.h"
#include "analysis/reproducer/reproducer.h"
#include "analysis/wording.h"
#include "engine/reduction/reduction.h"
#include "engine/replay/report.h"
#include "hsarr/error.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {
namespace {

namespace fs = std::filesystem;

// A folder that is filled beside its target, and is deleted unless it is committed.
class PendingFolder {
 public:
  explicit PendingFolder(const fs::path& target)
      : target_((fs::weakly_canonical(fs::absolute(target)) / "").parent_path()) {
    if (std::error_code absent; fs::exists(target_, absent) && !(fs::is_directory(target_) && fs::is_empty(target_))) {
      throw Error(fmt::format("{} exists; give -o a new or empty folder", target.string()));
    }
    path_ = analysis::made_folder(fmt::format("{}.{}.partial", target_.string(), getpid()));
  }
  PendingFolder(const PendingFolder&) = delete;
  ~PendingFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }
  const fs::path& commit() {
    fs::rename(path_, target_);
    return target_;
  }

 private:
  fs::path target_;
  fs::path path_;
};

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
  warn_of_damage(options.request.trace);
  TraceReader trace(options.request.trace);
  PendingFolder project(options.output);
  const ReplayRunner runner(options.request.trace, options.device);
  const replay::Request request{.trace = trace.path(), .timeout = options.request.timeout, .list_supplies = true};
  const replay::Result result = investigate(runner, request);
  if (result.outcome == replay::Outcome::unsupported) throw Unsupported(result.failure->message.text());
  if (const uint64_t unchecked = analysis::write_reproducer(trace, supplies_of(result), project.path())) {
    warn("the project lacks {}, of which the trace keeps only a hash", analysis::counted(unchecked, "check"));
  }

  const fs::path program = build(project.commit(), runner.scratch_file("build"));
  const Exit exit = run({.arguments = {program, fmt::format("{}", request.timeout)},
                         .environment = runner.device().own_environment(),
                         .capture_output = true});
  fmt::print("Wrote {}\nBuilt and run on the {}, it exits with status {}: {}\n", options.output.string(),
             name(runner.device().kind()), exit.status,
             exit.output.empty() ? "no output" : analysis::last_line(exit.output));
  if (exit.status == (result.failure ? exit_status(result) : kExitOk)) return kExitOk;
  warn("but the trace replays to {}", outcome_text(result));
  warn("the project moves buffers and runs one operation at a time, so send the trace itself");
  return kExitDiffers;
}

}  // namespace hsarr::tools
