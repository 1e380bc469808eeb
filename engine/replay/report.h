#pragma once

// One replay's result, in short and as JSON.

#include <nlohmann/json_fwd.hpp>

#include "engine/launch/device.h"
#include "replay/request.h"

namespace hsarr::engine {

// What became of a kernel under --code-object: in JSON, and for a person.
struct FateWords {
  const char* name;
  const char* sentence;
};

FateWords words_for(replay::Fate fate);

bool stopped_early(const replay::Result& result);
// The complaint about a partial trace that shows no failure; else empty.
std::string why_inconclusive(const replay::Result& result);
std::string outcome_text(const replay::Result& result);  // "match", or "fault: dispatch 1 ...".

nlohmann::ordered_json to_json(const replay::Result& result, DeviceKind device);

// How a trace fared in several replays.
struct Repeats {
  uint64_t runs = 0;
  uint64_t failures = 0;
  std::optional<uint64_t> seed;  // That brings the first failure back, if the schedule was random.
};

nlohmann::ordered_json to_json(const std::vector<Finding>& findings);
nlohmann::ordered_json to_json(const Repeats& repeats);

}  // namespace hsarr::engine
