#pragma once

// `hsarr trim`: cutting a range of dispatches out of a trace, and replaying what that gives.

#include "analysis/reduce/trim.h"
#include "engine/reduction/reduction.h"

namespace hsarr::engine {

struct TrimOptions : ReductionOptions {
  Range dispatches;
  double timeout = replay::Request().timeout;
};

struct TrimResult {
  Range dispatches;  // More than were asked for, if work at the edge was still waiting for a later step.
  analysis::Trimmed contents;
  uint64_t file_size = 0;
  DeviceKind device = DeviceKind::gpu;
  replay::Result original;  // Up to the end of the range.
  replay::Result trimmed;

  bool hangs_anew() const { return trimmed.outcome == replay::Outcome::hang && !trimmed.reproduced; }
  bool replays_alike() const;
};

TrimResult trim_trace(const TrimOptions& options);

}  // namespace hsarr::engine
