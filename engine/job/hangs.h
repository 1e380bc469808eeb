#pragma once

// A hang across ranks: who polls which word for what value, who should have written it, and where that one stands.

#include "engine/job/touches.h"

namespace hsarr::engine {

// Adds to the failure of each rank that hangs. `progress` is of the dispatch that it names, if the emulator gave any.
void explain_waits(const Touches& touches, const Requests& requests,
                   const std::vector<std::optional<emulator::ProgressRecord>>& progress,
                   std::vector<replay::Result>& results);

// Says of a rank that was killed or crashed before the others how that was, and of each what the job lacks.
void add_job_notes(const Job& job, std::vector<replay::Result>& results);

}  // namespace hsarr::engine
