#pragma once

// Races between ranks: two touch the same bytes, one writing, and nothing orders them.
//
// A flag orders them, if one rank reads it past the caches after the other has written it. So does a message, if it
// reached one rank after the other had seen its own work finish. Within a rank, all counts as in order, since the other
// checks look there.

#include "engine/job/touches.h"

namespace hsarr::engine {

// Each goes to the findings of the rank that writes.
void find_races_between_ranks(const Touches& touches, const Requests& requests, std::vector<replay::Result>& results);

}  // namespace hsarr::engine
