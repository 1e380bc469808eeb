#include "hsarr/replay.h"

#include <dlfcn.h>

#include <nlohmann/json.hpp>

#include "tools/launch/process.h"

namespace hsarr {
namespace {

// The hsarr that was installed with this library.
std::filesystem::path find_program() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(find_program), &library);
  return std::filesystem::canonical(library.dli_fname).parent_path().parent_path() / "bin/hsarr";
}

}  // namespace

ReplayInfo replay_trace(const std::filesystem::path& trace, const std::vector<std::string>& flags) {
  tools::Command command{.arguments = {find_program(), "replay", std::filesystem::absolute(trace), "--json"},
                         .capture_output = true,
                         .relay_signals = false};
  command.arguments.insert(command.arguments.end(), flags.begin(), flags.end());
  const tools::Exit exit = tools::Process(command).wait();
  const auto json = nlohmann::json::parse(exit.output, nullptr, false);
  if (!json.contains("outcome")) throw Error(exit.errors.substr(0, exit.errors.find_last_not_of('\n') + 1));

  ReplayInfo info{.outcome = json["outcome"],
                  .digest = json["digest"],
                  .reproduced = json["reproduced"],
                  .partial = json["partial"],
                  .json = exit.output};
  if (const auto& failure = json["failure"]; failure.is_object()) {
    info.message = failure["message"];
    if (failure["dispatch"].is_number()) info.dispatch = failure["dispatch"];
  }
  return info;
}

}  // namespace hsarr
