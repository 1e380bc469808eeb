#pragma once

// Finds pairs of operations, or an operation and a store of the host, that touch the same bytes, one writing, with
// nothing to order them. The order that they happened to run in plays no part.

#include <unordered_map>

#include "analysis/races/access_log.h"
#include "format/trace_reader.h"
#include "model/finding.h"
#include "model/supply.h"

namespace hsarr::analysis {

// What a replay saw, and the trace alone cannot tell.
struct SeenAccesses {
  AccessLog kernels;
  std::vector<Supply> host_stores;  // Those among the writes of unknown writer.
};

struct Race {
  struct Side {
    uint64_t operation = 0;  // 0 unless it is a dispatch.
    bool writes = false;
  };
  Finding finding;  // It names the first side, and has the second as its other party.
  std::array<Side, 2> sides;
};

struct Races {
  std::vector<Race> found;         // One for each pair, in trace order.
  std::vector<std::string> notes;  // On each cap that the search ran into.
};

Races find_races(TraceReader& trace, const SeenAccesses& seen);

}  // namespace hsarr::analysis
