#include "engine/replay/runner.h"

#include <fmt/format.h>

#include "base/debug_log.h"
#include "base/text.h"
#include "engine/recording/origin.h"
#include "engine/recording/recording.h"
#include "format/trace_reader.h"
#include "hsa/code_object.h"
#include "hsa/runtime_library.h"
#include "hsa/visible_gpus.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

namespace fs = std::filesystem;

struct RecordedGpus {
  std::string processor{name_of(kDefaultProcessor)};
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
  if (options.on_notice) {
    options.on_notice(
        trace.string() +
        " was not recorded by you on this machine, so it runs on the emulator; if you trust it, pass --device gpu");
  }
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
  const std::string recorded_override = recorded_gfx_override(trace);
  if (!std::getenv(kGfxOverride))
    options.gfx_override = override_for(visible_processors(), recorded.processor, recorded_override);
  options.kind = device_for_trace(trace, options, recorded.processor);
  options.emulator.only_mapped_memory = true;  // A trace is untrusted, and may ask for XNACK.
  options.isa = options.isa.value_or(recorded.processor);
  if (options.kind == DeviceKind::emulator)
    options.gfx_override = override_for({*options.isa}, recorded.processor, recorded_override);
  options.emulator.gpus = std::min(recorded.count, emulator::kMaxGpus);
  // A failure for lack of memory comes back only on a GPU of the same size.
  if (!options.vram_mib && recorded.vram_mib != 0) {
    options.vram_mib = std::clamp(recorded.vram_mib, kLeastVramMib, kMostVramMib);
  }
  return options;
}

// The recording's own ROCr is the best guess, and a wheel's lies where nobody would look.
Message runtime_advice(const fs::path& path) {
  TraceReader trace(path);
  for (const Event event : trace.events()) {
    if (!event.isStart()) continue;
    return {
        kRuntimeAdvice,
        fmt::format("the trace was recorded under ROCr {} in {}", printable(view(event.getStart().getRuntimeVersion())),
                    printable(fs::path(view(event.getStart().getRuntime())).parent_path().native()))};
  }
  return kRuntimeAdvice;
}

}  // namespace

ReplayRunner::ReplayRunner(const fs::path& trace, const DeviceOptions& options)
    : ReplayRunner(completed_from(trace, options)) {}

ReplayRunner::ReplayRunner(const DeviceOptions& options) : device_(*options.kind, options) {}

fs::path ReplayRunner::scratch_file(std::string_view purpose) const {
  return device_.directory() / fmt::format("{}-{}", purpose, files_++);
}

// With --code-object the original kernels run first. They show which bytes of unknown writer are really the host's, so
// that the trace cannot cover for a replacement that writes nothing, and what belongs where the program never looked.
ReplayOutput ReplayRunner::run_after_originals(ReplaySetup setup) const {
  replay::Request& request = setup.request;
  if (request.code_object.empty()) return ReplaySession(setup).finish();
  request.reference = scratch_file("reference");
  replay::Request originals = request;
  originals.schedule = replay::Schedule::serial;
  originals.wanted_memory = {};
  originals.list_supplies = originals.runs_originals = originals.writes_reference = true;
  const auto run_originals = [&] { return ReplaySession({device_, originals}).finish().result; };
  request.allowed_supplies = run_originals().supplies;
  ReplayOutput output = ReplaySession(setup).finish();
  replay::Result& result = output.result;

  const auto differs = [](const replay::Result& run) {
    return run.outcome == replay::Outcome::diverged && run.replacement && run.replacement->differs_from_reference;
  };
  originals.writes_reference = false;
  if (differs(result) && differs(run_originals())) {
    result.notes.push_back(fmt::format(
        "The original kernels' outputs vary from run to run, so this proves nothing: {}.", result.failure->message));
    result.outcome = replay::Outcome::unverified;
    result.checks_failed = 0;
    result.failure.reset();
  }
  fs::remove(request.reference);
  return output;
}

// The machine's ROCr gets the first attempt, since it may be the thing under test.
template <typename Attempt>
ReplayOutput ReplayRunner::under_fitting_runtime(const replay::Request& request, Attempt attempt) const {
  const bool began_bundled = device_.uses_bundled_runtime();
  ReplayOutput output = attempt();
  replay::Result& result = output.result;
  if (result.runtime_lacking && !began_bundled && device_.switch_to_bundled_runtime(result.runtime_version)) {
    debug_log("launch: {}", result.failure->message);
    output = attempt();
  }
  if (device_.uses_bundled_runtime()) {
    result.notes.emplace_back(
        "This machine has no ROCr that suits the trace, so the one that came with hsarr was used.");
  }
  if (result.runtime_lacking) result.failure->message.add(runtime_advice(request.trace));
  return output;
}

ReplayOutput ReplayRunner::run(const replay::Request& request, const emulator::Settings& settings,
                               TapeSink* tapes) const {
  return under_fitting_runtime(
      request, [&] { return run_after_originals({device_, request, settings, device_.own_environment(), tapes}); });
}

ReplayOutput ReplayRunner::record(const replay::Request& request, const emulator::Settings& settings,
                                  const fs::path& output) const {
  return under_fitting_runtime(request, [&] {
    Recording recording(device_, output, {.checkpoints = true});
    ReplayOutput replayed =
        run_after_originals({device_, request, settings, recording.prepare(device_.own_environment())});
    const bool hung = replayed.result.outcome == replay::Outcome::hang;
    const Recording::Outcome outcome = recording.finish({.timed_out = hung});
    for (const std::string& problem : outcome.problems) throw Error(problem);
    for (const fs::path& recorded : outcome.traces) inherit_origin(recorded, request.trace);
    return replayed;
  });
}

replay::Request bare_request(const replay::Request& request) {
  return {.trace = request.trace,
          .schedule = request.schedule,
          .seed = request.seed,
          .timeout = request.timeout,
          .tolerance = request.tolerance,
          .takes_turns = request.takes_turns,
          .mendings = request.mendings,
          .stop_before_event = request.stop_before_event,
          .passes_waits = request.passes_waits};
}

}  // namespace hsarr::engine
