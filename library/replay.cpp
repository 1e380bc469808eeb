#include "hsarr/replay.h"

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "hsa/kernel_names.h"
#include "library/replay_flags.h"

namespace hsarr {

ReplayInfo replay_trace(const std::filesystem::path& trace, const std::vector<std::string>& flags) try {
  show_full_names(true);  // As in all JSON.
  const engine::ReplayVerdict verdict = engine::judge_trace(library::parse_replay_flags(trace, flags));
  const replay::Result& result = verdict.result;
  return {.outcome = name(result.outcome),
          .digest = result.digest,
          .reproduced = result.reproduced,
          .partial = result.partial,
          .message = result.failure ? printable(result.failure->message.text()) : "",
          .dispatch = result.failure ? result.failure->dispatch : std::nullopt,
          .json = to_json(verdict).dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n'};
} catch (const Error&) {
  throw;
} catch (const std::exception& error) {
  throw Error(error.what());
}

}  // namespace hsarr
