#include "tools/replay/runner.h"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <cstring>

#include "analysis/wording.h"
#include "format/code_object.h"
#include "format/runtime_library.h"
#include "format/text.h"
#include "format/trace_reader.h"
#include "format/visible_gpus.h"
#include "hsarr/error.h"
#include "tools/console.h"
#include "tools/recording/origin.h"
#include "tools/recording/recording.h"

namespace hsarr::tools {
namespace {

namespace fs = std::filesystem;

struct RecordedGpus {
  std::string processor = "gfx90a";
  unsigned count = 1;
  uint64_t vram_mib = 0;
};

// The first GPU that does work, and those like it. Reads no further than that.
RecordedGpus recorded_gpus(const fs::path& path) {
  std::map<uint64_t, RecordedGpus> gpus;
  uint64_t chosen = 0;
  TraceReader trace(path);
  for (const Event event : trace.events()) {
    if (event.isStart() && gpus.empty()) {
      for (const auto agent : event.getStart().getAgents()) {
        if (agent.getIsa().size() == 0) continue;
        gpus[agent.getHandle()] = {printable(processor_of(view(agent.getIsa()))), 0,
                                   agent.getPools().size() == 0 ? 0 : agent.getPools()[0].getSize() / kMiB};
        if (chosen == 0) chosen = agent.getHandle();
      }
    }
    const uint64_t working = event.isLoadCode()      ? event.getLoadCode().getAgent()
                             : event.isCreateQueue() ? event.getCreateQueue().getAgent()
                                                     : 0;
    if (!gpus.contains(working)) continue;
    chosen = working;
    break;
  }
  if (gpus.empty()) return {};
  RecordedGpus recorded = gpus[chosen];
  for (const auto& [handle, gpu] : gpus) recorded.count += gpu.processor == recorded.processor;
  return recorded;
}

// A trace is code, which a GPU runs with no sandbox. So a stranger's goes there only if the user says so.
DeviceKind device_for_trace(const fs::path& trace, const DeviceOptions& options, const std::string& processor) {
  const DeviceKind kind = device_or_best(options, processor);
  if (options.kind || kind == DeviceKind::emulator || is_own_trace(trace)) return kind;
  static std::once_flag told;
  std::call_once(told, [&] {
    warn("{} was not recorded by you on this machine, so it runs on the emulator; if you trust it, pass --device gpu",
         trace.string());
  });
  return DeviceKind::emulator;
}

std::string recorded_gfx_override(const fs::path& path) {
  const std::string prefix = fmt::format("{}=", kGfxOverride);
  TraceReader trace(path);
  for (const Event event : trace.events()) {
    if (!event.isProcess()) break;
    for (const auto variable : event.getProcess().getEnvironment()) {
      if (view(variable).starts_with(prefix)) return std::string(view(variable).substr(prefix.size()));
    }
  }
  return "";
}

DeviceOptions completed_from(const fs::path& trace, DeviceOptions options) {
  const RecordedGpus recorded = recorded_gpus(trace);
  options.gfx_override = override_for(recorded.processor, recorded_gfx_override(trace));
  options.kind = device_for_trace(trace, options, recorded.processor);
  options.emulator.only_mapped_memory = true;  // A trace is untrusted, and may ask for XNACK.
  options.isa = options.isa.value_or(recorded.processor);
  options.emulator.gpus = std::min(recorded.count, emulator::kMaxGpus);
  // A failure for lack of memory comes back only on a GPU of the same size.
  if (!options.vram_mib && recorded.vram_mib != 0) {
    options.vram_mib = std::clamp(recorded.vram_mib, kLeastVramMib, kMostVramMib);
  }
  return options;
}

// The recording's own ROCr is the best guess, and a wheel's lies where nobody would look.
std::string runtime_advice(const fs::path& path) {
  TraceReader trace(path);
  for (const Event event : trace.events()) {
    if (!event.isStart()) continue;
    return fmt::format("; {}; the trace was recorded under ROCr {} in {}", kRuntimeAdvice,
                       printable(view(event.getStart().getRuntimeVersion())),
                       printable(fs::path(view(event.getStart().getRuntime())).parent_path().native()));
  }
  return fmt::format("; {}", kRuntimeAdvice);
}

replay::Result refusal(std::string kind, std::string message) {
  return {.outcome = replay::Outcome::unsupported, .failure = {{std::move(kind), std::move(message)}}};
}

// The runtime aborts on some errors, and a hostile trace can crash it.
replay::Result result_of_crash(const Exit& exit) {
  const std::string how = exit.signal != 0 ? strsignal(exit.signal) : fmt::format("status {}", exit.status);
  const std::string words = analysis::last_line(exit.errors);
  if (rlimit addresses{}; getrlimit(RLIMIT_AS, &addresses) == 0 && addresses.rlim_cur != RLIM_INFINITY) {
    return refusal("unsupported", fmt::format("ROCr failed ({}), probably since it reserves more addresses than "
                                              "`ulimit -v` allows; bound memory with `ulimit -d` instead",
                                              how));
  }
  return refusal("crash",
                 fmt::format("the replayer ended inside the runtime ({}){}{}", how, words.empty() ? "" : ": ", words));
}

// Lets the replayer ask the emulator whether its work goes on. Keep the two ends until the command has started.
std::array<File, 2> connect_to_emulator(replay::Request& request, Command& command) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("cannot make a socket");
  command.shared_files.assign(ends.begin(), ends.end());
  request.connection = kFirstSharedFile;
  command.environment.set(emulator::kMonitorVariable, std::to_string(kFirstSharedFile + 1));
  return {File(ends[0]), File(ends[1])};
}

}  // namespace

ReplayRunner::ReplayRunner(const fs::path& trace, const DeviceOptions& options)
    : ReplayRunner(completed_from(trace, options)) {}

ReplayRunner::ReplayRunner(const DeviceOptions& options) : device_(*options.kind, options) {}

fs::path ReplayRunner::scratch_file(std::string_view purpose) const {
  return device_.directory() / fmt::format("{}-{}", purpose, files_++);
}

replay::Result ReplayRunner::run_once(replay::Request request, const Environment& environment) const {
  const std::string& isa = device_.settings().isa;
  if (device_.kind() == DeviceKind::emulator && std::ranges::count(emulator::kIsaNames, isa) == 0) {
    return refusal("unsupported", fmt::format("the emulator has no {}, only {}; use a real GPU", isa,
                                              fmt::join(emulator::kIsaNames, ", ")));
  }
  const fs::path request_file = scratch_file("request");
  const fs::path result_file = scratch_file("result");
  request.stale_vram = device_.stale_vram();
  Command command{.arguments = {device_.library("hsarr-replayer"), request_file, result_file},
                  .environment = environment,
                  .capture_output = true};
  std::array<File, 2> connection;
  if (device_.kind() == DeviceKind::emulator) connection = connect_to_emulator(request, command);
  save(request, request_file);
  const Exit exit = tools::run(command);
  replay::Result result = exit.status == 0 ? replay::load_result(result_file) : result_of_crash(exit);
  fs::remove(request_file);
  fs::remove(result_file);
  if (!result.error.empty()) throw Error(result.error);
  return result;
}

// With --code-object the original kernels run first. They show which bytes of unknown writer are really the host's, so
// that the trace cannot cover for a replacement that writes nothing, and what belongs where the program never looked.
replay::Result ReplayRunner::run_after_originals(replay::Request request, const Environment& environment) const {
  if (request.code_object.empty()) return run_once(request, environment);
  request.reference = scratch_file("reference");
  replay::Request originals = request;
  originals.schedule = replay::Schedule::serial;
  originals.list_supplies = originals.runs_originals = originals.writes_reference = true;
  request.allowed_supplies = run_once(originals, device_.own_environment()).supplies;
  replay::Result result = run_once(request, environment);

  const auto differs = [](const replay::Result& run) {
    return run.outcome == replay::Outcome::diverged && run.replacement && run.replacement->differs_from_reference;
  };
  originals.writes_reference = false;
  if (differs(result) && differs(run_once(originals, device_.own_environment()))) {
    result.notes.push_back(fmt::format(
        "The original kernels' outputs vary from run to run, so this proves nothing: {}.", result.failure->message));
    result.outcome = replay::Outcome::unverified;
    result.checks_failed = 0;
    result.failure.reset();
  }
  fs::remove(request.reference);
  return result;
}

// The machine's ROCr gets the first attempt, since it may be the thing under test.
template <typename Attempt>
replay::Result ReplayRunner::under_fitting_runtime(const replay::Request& request, const emulator::Settings& settings,
                                                   Attempt attempt) const {
  const bool began_bundled = device_.uses_bundled_runtime();
  replay::Result result = attempt();
  if (result.runtime_lacking && !began_bundled && device_.switch_to_bundled_runtime(result.runtime_version)) {
    if (!settings.report.empty()) fs::remove(settings.report);
    debug_log("launch: {}", result.failure->message);
    result = attempt();
  }
  if (device_.uses_bundled_runtime()) {
    result.notes.emplace_back(
        "This machine has no ROCr that suits the trace, so the one that came with hsarr was used.");
  }
  if (result.runtime_lacking) result.failure->message += runtime_advice(request.trace);
  return result;
}

replay::Result ReplayRunner::run(const replay::Request& request, const emulator::Settings& settings) const {
  return under_fitting_runtime(request, settings,
                               [&] { return run_after_originals(request, device_.own_environment(settings)); });
}

replay::Result ReplayRunner::record(const replay::Request& request, const emulator::Settings& settings,
                                    const fs::path& output) const {
  return under_fitting_runtime(request, settings, [&] {
    Recording recording(device_, output, {.checkpoints = true});
    replay::Result result = run_after_originals(request, recording.prepare(device_.own_environment(settings)));
    const bool hung = result.outcome == replay::Outcome::hang;
    const Recording::Outcome outcome = recording.finish({.timed_out = hung});
    for (const std::string& problem : outcome.problems) throw Error(problem);
    for (const fs::path& recorded : outcome.traces) inherit_origin(recorded, request.trace);
    return result;
  });
}

void consume_report(const fs::path& report, const std::function<void(emulator::Record&)>& take) {
  constexpr size_t kRecordsInMemory = 256;
  emulator::ReportReader reader(report);
  for (std::vector<emulator::Record> records; !(records = reader.read(kRecordsInMemory)).empty();) {
    std::ranges::for_each(records, take);
  }
  fs::remove(report);
}

replay::Request bare_request(const replay::Request& request) {
  return {.trace = request.trace,
          .schedule = request.schedule,
          .seed = request.seed,
          .timeout = request.timeout,
          .tolerance = request.tolerance,
          .mendings = request.mendings,
          .stop_before_event = request.stop_before_event,
          .passes_waits = request.passes_waits};
}

}  // namespace hsarr::tools
