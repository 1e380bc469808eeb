#pragma once

// What some replays of one trace gave, and how that differs from an earlier day's.

#include <map>
#include <set>
#include <string>
#include <vector>

#include "replay/request.h"

namespace hsarr::engine {

// The GPU time that all dispatches of one kernel took in one replay, at best and at worst.
struct TimeSpread {
  uint64_t dispatches = 0;
  double fastest = 0;
  double slowest = 0;
};

struct Measurement {
  std::string outcome;
  std::string failure;  // Its kind and place, without what may vary from run to run.
  std::string digest;   // Empty if the replays disagreed.
  uint64_t supplied_bytes = 0;
  std::set<std::string> tolerated_statuses;
  unsigned replays = 0;
  std::map<std::string, TimeSpread> kernels;

  void add(const replay::Result& result);
};

struct Threshold {
  double percent = 0;
  // Differences up to the sum of these are noise.
  double seconds = 0;
  double seconds_per_dispatch = 0;
};

// A sentence for each change that the outcome does not show.
std::vector<std::string> changed_results(const Measurement& before, const Measurement& now, bool exact);

// A sentence for each kernel whose best time now is past the threshold above its worst time before.
std::vector<std::string> slowdowns(const Measurement& before, const Measurement& now, const Threshold& threshold);

}  // namespace hsarr::engine
