#pragma once

// Puts what the emulator reported into the terms of a trace: dispatches, buffers, instructions and source lines.

#include "emulator/report.h"
#include "replay/request.h"

namespace hsarr::engine {

// The records that bear on how a replay ended. A real GPU leaves none.
struct FailureRecords {
  std::optional<emulator::StopRecord> stop;          // The first.
  std::optional<emulator::ProgressRecord> progress;  // The last, of the dispatch that the failure names.
};

// Adds to result.failure all that the trace and the records can tell. An instruction or memory that the emulator lacks
// is no fault of the program's, so that also changes the outcome.
void explain_failure(const replay::Request& request, const FailureRecords& records, replay::Result& result);

// Adds a finding to the result.
void explain_nan(const replay::Request& request, const emulator::NanRecord& record, replay::Result& result);

std::string thread_text(const Site& site);  // "workgroup 2, thread 188 (lane 60)"
std::string code_text(const Site& site);    // "`s_trap 2` at offset 0x40 of the kernel (audit.hip:24)"

}  // namespace hsarr::engine
