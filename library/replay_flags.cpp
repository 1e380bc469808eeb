#include "library/replay_flags.h"

#include "analysis/decode/comgr.h"
#include "library/option.h"

namespace hsarr::library {

using namespace engine;

void json_flag(CLI::App& app, bool& json) { app.add_flag("--json", json, "Print one JSON object"); }

void timeout_flag(CLI::App& app, double& timeout) {
  option(app, "--timeout", timeout, seconds(), fmt::format("How long one operation may take (default: {})", timeout));
}

void device_flags(CLI::App& app, DeviceOptions& options, const std::string& default_device) {
  option(app, "--device", options.kind,
         one_of<DeviceKind>({{"gpu", DeviceKind::gpu}, {"emulator", DeviceKind::emulator}}),
         fmt::format("Where GPU work runs (default: {})", default_device));
  option(app, "--runtime", options.runtime, any_text("DIR"),
         "The folder of the libhsa-runtime64 to use, and of the comgr for disassembly")
      ->each(analysis::prefer_comgr_in);

  app.option_defaults()->group("Emulator");
  emulator::Settings& settings = options.emulator;
  Syntax<std::string> gpu_name = one_word_of(emulated_names());
  gpu_name.placeholder = "NAME";
  option(app, "--isa", options.isa, gpu_name,
         fmt::format("The GPU to emulate: {} (default: a trace's, or else {})", fmt::join(emulated_names(), ", "),
                     settings.isa));
  option(app, "--gpus", options.gpus, whole_number(1, emulator::kMaxGpus), "How many (default: a trace's, or else 1)");
  option(app, "--vram", options.vram_mib, whole_number(kLeastVramMib, kMostVramMib, "MIB"),
         fmt::format("Memory of each (default: a trace's, or else {})", settings.vram_mib));
  app.add_flag("--small-bar", settings.small_bar, "Keep the CPU out of VRAM, unless the GPU is an APU");
  option(app, "--threads", settings.threads, whole_number(1, 1024),
         "Threads that run a kernel (default: one for each CPU)");
  option(app, "--chaos", settings.chaos, whole_number(0, UINT64_MAX, "SEED"),
         "Behave as hardware may: stale bytes, waves in another order, other last bits");
  option(app, "--driver", settings.current_driver, one_of<bool>({{"basic", false}, {"current", true}}),
         "The kernel driver to play; 'current' adds shared virtual memory and exception events "
         "(default: 'current' if the runtime or XNACK needs it)");
  app.option_defaults()->group("Options");
}

void judging_flags(CLI::App& app, replay::Request& request) {
  timeout_flag(app, request.timeout);
  option(app, "--tolerance", request.tolerance, tolerance(),
         "Read results as this type, and accept this relative error, as in f32:1e-6");
}

void good_runtime_flag(CLI::App& app, std::filesystem::path& folder) {
  option(app, "--good-runtime", folder, file_name("DIR"),
         "Find the dispatch behind a divergence by replaying under this ROCr too")
      ->each(find_runtime_library);
}

void check_flag(CLI::App& app, Checks& checks) {
  std::vector<std::string> words(Checks::kNames.begin(), Checks::kNames.end());
  words.emplace_back("all");
  const auto add = [&](const std::vector<std::string>& names) {
    for (size_t kind = 0; kind < Checks::kNames.size(); ++kind) {
      if (std::ranges::count(names, Checks::kNames.at(kind)) + std::ranges::count(names, "all") != 0)
        checks.kinds.insert(static_cast<Checks::Kind>(kind));
    }
  };
  CLI::Option* check = app.add_option_function<std::vector<std::string>>(
                              "--check", add, "Also look for these bugs inside kernels; this takes the emulator")
                           ->delimiter(',')
                           ->allow_extra_args(false)
                           ->check(CLI::IsMember(words).description(""))
                           ->type_name(fmt::to_string(fmt::join(words, ",")));
  app.add_option_function<std::string>(
         "--suppressions", [&](const std::string& file) { checks.suppressions = Suppressions(file); },
         "Lines of 'CHECK PATTERN', for findings that are known")
      ->type_name("FILE")
      ->needs(check);
}

void peers_argument(CLI::App& app, std::vector<std::string>& peers) {
  app.add_option("PEERS", peers, "The traces of the run's other processes, if they shared memory or signals")
      ->type_name("");
}

void job_flags(CLI::App& app, JobOptions& job, const std::string& use_of_rank) {
  peers_argument(app, job.peers);
  option(app, "--rank", job.rank, whole_number(0, UINT32_MAX), use_of_rank);
}

void replay_flags(CLI::App& app, ReplayFlags& options) {
  using enum replay::Schedule;
  replay::Request& request = options.request;
  trace_argument(app, request.trace);
  job_flags(app, options.job, "The one rank of a job that --code-object and --watch are for");
  json_flag(app, options.json);
  option(app, "-o,--output", options.output, any_text("TRACE"), "Record the replay, with checkpoints");
  option(app, "--code-object", request.code_object, file_name("FILE"),
         "Run this file's kernels in place of those of the same name")
      ->check(CLI::Validator(CLI::ExistingFile).description(""));
  option(app, "--in-place-of", request.in_place_of, whole_number(),
         "Replace only kernels of this code object, as `extract` numbers them")
      ->needs("--code-object");
  good_runtime_flag(app, options.good_runtime);
  option(app, "--schedule", request.schedule,
         one_of<replay::Schedule>({{"serial", serial}, {"concurrent", concurrent}, {"random", random}}),
         "The order of operations that nothing orders (default: serial)");
  option(app, "--seed", request.seed, whole_number(), "Chooses the order of --schedule random (default: 0)");
  option(app, "--repeat", options.repeat, whole_number(1, 1'000'000),
         "Replay this often, each time with the next seed, and count the failures");
  check_flag(app, options.checks);
  option(app, "--watch", request.watch, watched_bytes(), "List what changes these bytes (4 unless SIZE is given)");
  judging_flags(app, request);
  device_flags(app, options.device);
}

void full_names_flag(CLI::App& app, bool& full_names) {
  app.add_flag("--full-names", full_names, "Show kernels' whole names, however long they are");
}

ReplayFlags parse_replay_flags(const std::filesystem::path& trace, const std::vector<std::string>& flags) {
  ReplayFlags options;
  bool full_names = false;
  CLI::App app;
  replay_flags(app, options);
  full_names_flag(app, full_names);
  std::vector<std::string> last_first(flags.rbegin(), flags.rend());
  last_first.push_back(std::filesystem::absolute(trace));
  try {
    app.parse(last_first);
  } catch (const CLI::ParseError& error) {
    throw Error(fmt::format("{}; see `hsarr replay --help`", error.what()));
  }
  return options;
}

}  // namespace hsarr::library
