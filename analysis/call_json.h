#pragma once

#include "analysis/json.h"
#include "format/event.h"

namespace hsarr::analysis {

// The function, its arguments by name with what they pointed to, and its result.
Json call_json(schema::Call::Reader call);

}  // namespace hsarr::analysis
