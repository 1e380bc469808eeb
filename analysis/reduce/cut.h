#pragma once

#include "base/range.h"
#include "format/trace_reader.h"

namespace hsarr::analysis {

// Where to cut a trace. Work that still waits for a later step at either end of the range asked for is taken in.
struct Cut {
  Range events;
  Range dispatches;
};

// Only a replay shows that a kernel polls memory: `waits` are the events after which one was seen to. Throws Error if
// the trace has no such dispatches.
Cut find_cut(TraceReader& trace, Range dispatches, const std::vector<Range>& waits = {});

}  // namespace hsarr::analysis
