#pragma once

// `hsarr minimize`: the smallest trace that fails in the same way.

#include "engine/reduction/failure_test.h"

namespace hsarr::engine {

struct MinimizeOptions : ReductionOptions, FailureCriteria {
  bool scrub = false;
  std::optional<unsigned> jobs;
};

struct Minimized {
  const FailureTest& test;
  DeviceKind device;
  std::filesystem::path file;  // Where it can be read now. Empty if the search was interrupted before it had any.
  bool is_final;               // Otherwise the search was interrupted, and the file stays where it is.
};

// Calls `show` with what it has made, also before Interrupted leaves it.
void minimize_trace(const MinimizeOptions& options, const std::function<void(const Minimized&)>& show);

}  // namespace hsarr::engine
