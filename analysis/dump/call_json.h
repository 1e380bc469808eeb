#pragma once

#include "analysis/json.h"
#include "format/event.h"

namespace hsarr::analysis {

// Growing an object copies all that is in it, which would be most of a dump's time.
Json object_with_room(size_t fields);

// The function, its arguments by name with what they pointed to, and its result.
Json call_json(schema::Call::Reader call);

}  // namespace hsarr::analysis
