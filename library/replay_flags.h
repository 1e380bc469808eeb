#pragma once

// The flags of `hsarr replay`, which the public API takes too. Other subcommands have some of them.

#include "engine/replay/verdict.h"

namespace CLI {
class App;
}

namespace hsarr::library {

struct ReplayFlags : engine::ReplayOptions {
  bool json = false;
};

void peers_argument(CLI::App& app, std::vector<std::string>& peers);  // After the trace.
void job_flags(CLI::App& app, engine::JobOptions& job, const std::string& use_of_rank);
void replay_flags(CLI::App& app, ReplayFlags& options);

// Throws Error if they are wrong.
ReplayFlags parse_replay_flags(const std::filesystem::path& trace, const std::vector<std::string>& flags);

void json_flag(CLI::App& app, bool& json);
void full_names_flag(CLI::App& app, bool& full_names);
void timeout_flag(CLI::App& app, double& timeout);
void device_flags(CLI::App& app, engine::DeviceOptions& options,
                  const std::string& default_device = "a GPU that suits a trace of your own, or else the emulator");
void judging_flags(CLI::App& app, replay::Request& request);  // Those that say how a replay is judged.
void good_runtime_flag(CLI::App& app, std::filesystem::path& folder);
void check_flag(CLI::App& app, engine::Checks& checks);

}  // namespace hsarr::library
