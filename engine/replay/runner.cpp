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

// One stranger's trace keeps a whole job off the GPU.
fs::path least_trusted_of(const replay::Request& request) {
  const auto strangers = std::ranges::find_if_not(request.peers, is_own_trace, &replay::Request::trace);
  return strangers == request.peers.end() ? request.trace : strangers->trace;
}

void require_use(const std::string& code_object, const std::vector<ReplayOutput>& outputs) {
  bool is_unused = false;
  for (const ReplayOutput& output : outputs) {
    if (!output.result.replacement) continue;
    if (!output.result.replacement->is_unused) return;
    is_unused = true;
  }
  if (!is_unused) return;
  throw Error(
      fmt::format("no kernel of {} stands for one that the trace dispatches; `hsarr info` lists those, and "
                  "--in-place-of chooses among those of one name",
                  code_object));
}

}  // namespace

ReplayRunner::ReplayRunner(const replay::Request& request, const DeviceOptions& options)
    : ReplayRunner(least_trusted_of(request), options) {}

ReplayRunner::ReplayRunner(const fs::path& trace, const DeviceOptions& options)
    : ReplayRunner(completed_from(trace, options)) {}

ReplayRunner::ReplayRunner(const DeviceOptions& options) : device_(*options.kind, options) {}

fs::path ReplayRunner::scratch_file(std::string_view purpose) const {
  return device_.directory() / fmt::format("{}-{}", purpose, files_++);
}

// With --code-object the original kernels run first. They show which bytes of unknown writer are really the host's, so
// that the trace cannot cover for a replacement that writes nothing, and what belongs where the program never looked.
std::vector<ReplayOutput> ReplayRunner::run_after_originals(std::vector<ReplaySetup> setups) const {
  const auto replacing =
      std::ranges::find_if(setups, [](const ReplaySetup& setup) { return !setup.request.code_object.empty(); });
  if (replacing == setups.end() || replacing->request.allowed_supplies) return replay_together(std::move(setups));
  std::vector<ReplaySetup> originals;
  for (ReplaySetup& setup : setups) {
    const bool replaces = !setup.request.code_object.empty();
    if (replaces) setup.request.reference = scratch_file("reference");
    replay::Request& request = originals.emplace_back(ReplaySetup{device_, setup.request}).request;
    request.schedule = replay::Schedule::serial;
    request.wanted_memory = {};
    request.list_supplies = true;
    request.runs_originals = request.writes_reference = replaces;
  }
  std::vector<ReplayOutput> first = replay_together(originals);
  require_use(replacing->request.code_object, first);
  for (size_t place = 0; place < setups.size(); ++place) {
    setups[place].request.allowed_supplies = std::move(first[place].result.supplies);
    originals[place].request.writes_reference = false;
  }
  std::vector<ReplayOutput> outputs = replay_together(setups);
  require_use(replacing->request.code_object, outputs);

  const auto differs = [](const ReplayOutput& run) {
    const replay::Result& result = run.result;
    return result.outcome == replay::Outcome::diverged && result.replacement &&
           result.replacement->differs_from_reference;
  };
  const std::vector<ReplayOutput> again =
      std::ranges::any_of(outputs, differs) ? replay_together(originals) : std::vector<ReplayOutput>();
  for (size_t place = 0; place < setups.size(); ++place) {
    if (!setups[place].request.reference.empty()) fs::remove(setups[place].request.reference);
    if (!differs(outputs[place]) || !differs(again[place])) continue;
    replay::Result& result = outputs[place].result;
    result.notes.push_back(fmt::format(
        "The original kernels' outputs vary from run to run, so this proves nothing: {}.", result.failure->message));
    result.outcome = replay::Outcome::unverified;
    result.checks_failed = 0;
    result.failure.reset();
  }
  return outputs;
}

// The machine's ROCr gets the first attempt, since it may be the thing under test.
template <typename Attempt>
std::vector<ReplayOutput> ReplayRunner::under_fitting_runtime(const std::string& trace, Attempt attempt) const {
  const bool began_bundled = device_.uses_bundled_runtime();
  std::vector<ReplayOutput> outputs = attempt();
  const auto lacking =
      std::ranges::find_if(outputs, [](const ReplayOutput& output) { return output.result.runtime_lacking; });
  if (lacking != outputs.end() && !began_bundled &&
      device_.switch_to_bundled_runtime(lacking->result.runtime_version)) {
    debug_log("launch: {}", lacking->result.failure->message);
    outputs = attempt();
  }
  for (ReplayOutput& output : outputs) {
    if (device_.uses_bundled_runtime()) {
      output.result.notes.emplace_back(
          "This machine has no ROCr that suits the trace, so the one that came with hsarr was used.");
    }
    if (output.result.runtime_lacking) output.result.failure->message.add(runtime_advice(trace));
  }
  return outputs;
}

std::vector<ReplayOutput> ReplayRunner::run_all(std::vector<ReplaySetup> setups) const {
  return under_fitting_runtime(setups.front().request.trace, [&] {
    for (ReplaySetup& setup : setups) setup.environment = device_.own_environment();
    return run_after_originals(setups);
  });
}

ReplayOutput ReplayRunner::run(const replay::Request& request, const emulator::Settings& settings,
                               TapeSink* tapes) const {
  std::vector<ReplaySetup> setups;
  for (replay::Request& rank : ranks_of(request)) setups.push_back({device_, std::move(rank)});
  const size_t place = place_of(request);
  setups[place].settings = settings;
  setups[place].tapes = tapes;
  return std::move(run_all(std::move(setups))[place]);
}

ReplayOutput ReplayRunner::record(ReplaySetup setup, const fs::path& output) const {
  const replay::Request& request = setup.request;
  if (request.job) throw Error("-o records the replay of one process, and this is a job of several; leave it out");
  const auto attempt = [&] {
    Recording recording(device_, output, {.checkpoints = true});
    setup.environment = recording.prepare(device_.own_environment());
    std::vector<ReplayOutput> replayed = run_after_originals({setup});
    const bool hung = replayed.front().result.outcome == replay::Outcome::hang;
    const Recording::Outcome outcome = recording.finish({.timed_out = hung});
    for (const std::string& problem : outcome.problems) throw Error(problem);
    for (const fs::path& recorded : outcome.traces) inherit_origin(recorded, request.trace);
    return replayed;
  };
  return std::move(under_fitting_runtime(request.trace, attempt).front());
}

replay::Request bare_request(const replay::Request& request) {
  Requests peers;
  std::ranges::transform(request.peers, std::back_inserter(peers), bare_request);
  return {.trace = request.trace,
          .schedule = request.schedule,
          .seed = request.seed,
          .timeout = request.timeout,
          .tolerance = request.tolerance,
          .takes_turns = request.takes_turns,
          .mendings = request.mendings,
          .stop_before_event = request.stop_before_event,
          .passes_waits = request.passes_waits,
          .left_out = request.left_out,
          .job = request.job,
          .peers = std::move(peers)};
}

}  // namespace hsarr::engine
