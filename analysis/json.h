#pragma once

#include <nlohmann/json_fwd.hpp>

namespace hsarr::analysis {

// Keeps its fields in the order that they were set. Text from a trace goes through printable() on its way in.
using Json = nlohmann::ordered_json;

}  // namespace hsarr::analysis
