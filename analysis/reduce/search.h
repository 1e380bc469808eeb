#pragma once

// Finding the few candidates that a failure needs, in about k log n trials for k of n.
//
// The shortest run of candidates, from the most suspect on, that still fails ends in one that is needed. That one is
// set aside, those after it are dropped, and the search goes on among those before it.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace hsarr::analysis {

using Subset = std::vector<size_t>;

// Tries the subsets, perhaps all at once, and gives the position of the first one that fails.
using FirstFailing = std::function<std::optional<size_t>(const std::vector<Subset>&)>;

struct SearchLimits {
  size_t width = 1;  // Trials at once.
  size_t rounds = SIZE_MAX;
  // After several in a row were needed, as many more are kept untried. For a caller that tries each again anyway.
  bool trusts_runs = false;
};

struct Reduction {
  Subset needed;
  bool finished = true;  // If not, the rounds ran out, and fewer might do.
};

// `tiers` holds the candidates, the most suspect first. Gives the last subset that failed, or nothing if not even all
// of them together do.
std::optional<Reduction> reduce(const std::vector<Subset>& tiers, const FirstFailing& first_failing,
                                SearchLimits limits);

}  // namespace hsarr::analysis
