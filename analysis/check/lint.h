#pragma once

#include "analysis/check/findings.h"
#include "format/trace_reader.h"

namespace hsarr::analysis {

// What can be found wrong with a trace, or with the program's use of HSA, without running anything.
Findings lint(TraceReader& trace);

}  // namespace hsarr::analysis
