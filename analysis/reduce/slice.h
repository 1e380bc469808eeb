#pragma once

#include <optional>

#include "analysis/reduce/search.h"
#include "analysis/reduce/steps.h"

namespace hsarr::analysis {

// Sorts the `kept` steps by how closely they feed the one at position `culprit`, the latest first within each tier:
// those that last wrote what it reads, those that wrote what they read, their ancestors, and all others. Copies pass
// data on without adding a tier.
std::vector<Subset> slice_backwards(const std::vector<Step>& steps, const std::vector<bool>& kept,
                                    std::optional<size_t> culprit);

}  // namespace hsarr::analysis
