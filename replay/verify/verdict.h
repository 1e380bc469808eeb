#pragma once

#include "replay/runtime/context.h"

namespace hsarr::replay {

struct Evidence {
  std::optional<Stop> stop;
  std::optional<Finding> divergence;
  bool timing_mattered = false;     // Host stores were supplied to a kernel while it ran or waited to.
  bool stuck_in_recording = false;  // What the replay stopped at had not finished in the recording either.
  bool waits_for_outsider = false;  // Running work polls what is shared with someone who is not here.
  std::optional<Finding> doubt;     // Why the replay cannot be a match, though nothing is known to be wrong.
  bool outputs_uncompared = false;  // Replacements ran on where the original kernels had stopped.
};

// Sets the result's outcome, failure, `reproduced` and notes.
void give_verdict(Context& context, Evidence evidence);

}  // namespace hsarr::replay
