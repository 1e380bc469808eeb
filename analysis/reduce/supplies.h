#pragma once

// A write of unknown writer holds kernels' results beside the host's stores. Whoever leaves kernels out, or runs them
// without the replayer, may use only the part that a replay of the whole trace had to supply.

#include <unordered_map>

#include "format/trace_reader.h"

namespace hsarr::analysis {

using Supplies = std::unordered_map<uint64_t, RangeSet>;  // By event.

struct HostStores {
  Bytes bytes;
  Bytes mask;  // As in a trace. Empty if all the bytes count.
};

// What the host stored in the write that is event `number`, if anything.
std::optional<HostStores> host_stores(TraceReader& trace, schema::Write::Reader write, uint64_t number,
                                      const Supplies& supplies);
// The same, with no regard to whom the write names as its writer.
std::optional<HostStores> supplied_stores(TraceReader& trace, schema::Write::Reader write, uint64_t number,
                                          const Supplies& supplies);

}  // namespace hsarr::analysis
