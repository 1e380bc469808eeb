#pragma once

#include "format/range.h"
#include "format/trace_reader.h"

namespace hsarr::analysis {

// Where to cut a trace. Work that still waits for the host at either end of the range asked for is taken in.
struct Cut {
  Range events;
  Range dispatches;
};

// Throws Error if the trace has no such dispatches.
Cut find_cut(TraceReader& trace, Range dispatches);

}  // namespace hsarr::analysis
