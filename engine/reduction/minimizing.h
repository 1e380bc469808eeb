#pragma once

// `hsarr minimize`: the smallest trace that fails in the same way.

#include "engine/reduction/failure_test.h"

namespace hsarr::engine {

struct MinimizeOptions : ReductionOptions, FailureCriteria {
  JobOptions job;
  bool scrub = false;
  std::optional<unsigned> jobs;
};

struct Minimized {
  const FailureTest& test;
  DeviceKind device;
  Paths files;    // One for each rank, where it can be read now. None if the search was interrupted before it had any.
  bool is_final;  // Otherwise the search was interrupted, and the files stay where they are.
};

// Calls `show` with what it has made, also before Interrupted leaves it.
void minimize_trace(const MinimizeOptions& options, const std::function<void(const Minimized&)>& show);

}  // namespace hsarr::engine
