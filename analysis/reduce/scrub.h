#pragma once

// Taking out of a failing trace whatever its owner may not want to send.

#include <string>

#include "analysis/reduce/trials.h"
#include "model/open_job.h"

namespace hsarr::analysis {

// Drops the command line, host name, paths and environment of the trace at `best`. Then takes out the recorded data,
// kernel arguments, code and constants that the failure does not need. `best` is where `trials` keeps its best. False
// if the failure does not survive the first of these.
bool scrub(const std::filesystem::path& best, const RankNumbers& ranks, Trials& trials);

// Lines on each code object, and on each write, fill and dispatch that still holds data.
std::vector<std::string> list_remains(TraceReader& trace);

}  // namespace hsarr::analysis
