#pragma once

// Puts what the emulator reported into the terms of a trace: dispatches, buffers, instructions and source lines.

#include "engine/checks/flaws.h"

namespace hsarr::engine {

// The records that bear on how a replay ended. A real GPU leaves none.
struct FailureRecords {
  std::optional<emulator::StopRecord> stop;          // The first.
  std::optional<emulator::ProgressRecord> progress;  // The last, of the dispatch that the failure names.
  Flaws flaws;                                       // With those of Check::bounds, a fault is explained further.
};

// Adds to result.failure all that the trace and the records can tell. An instruction or memory that the emulator lacks
// is no fault of the program's, so that also changes the outcome.
void explain_failure(const replay::Request& request, const FailureRecords& records, replay::Result& result);

}  // namespace hsarr::engine
