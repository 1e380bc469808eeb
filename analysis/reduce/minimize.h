#pragma once

// The smallest trace that still fails: first the fewest dispatches, then the fewest copies and writes, then the
// smallest grids.

#include "analysis/reduce/steps.h"
#include "analysis/reduce/supplies.h"
#include "analysis/reduce/trials.h"
#include "model/open_job.h"

namespace hsarr::analysis {

// Bytes as a replay had them before some event. The smaller trace ends there, with a check of them.
struct KeptValue {
  uint64_t event = 0;
  uint64_t address = 0;
  Bytes bytes;
};

// What a replay of the trace showed.
struct Clues {
  std::optional<uint64_t> culprit;  // The event of the operation that fails.
  RangeSet left_out;                // The events of steps that it failed without.
  Footprints footprints;
  Supplies supplies;
  bool needs_checks = false;   // Whether the failure may lie in the results.
  bool shrinks_grids = false;  // Only if a grid that is too small cannot cause such a failure by itself.
  std::optional<KeptValue> value;
  std::vector<Share> shared_pages;  // Writes to these state what other ranks' kernels computed, too.
};

// Leaves the result as the best of `trials`. False if no trace that it wrote failed, not even one with every step.
// There are clues for each member. The trials of a job have a file for each, as path_of_rank() names them.
bool minimize(const Members& members, const std::vector<Clues>& clues, Trials& trials);

}  // namespace hsarr::analysis
