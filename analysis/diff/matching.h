#pragma once

// Pairs things that did the same work, and that only their results tell apart. Which results a trace holds depends on
// timing, so two may have too little in common to tell.

#include <cstdint>
#include <functional>
#include <vector>

namespace hsarr::analysis {

struct Kinship {
  bool differs = false;
  uint64_t equal_bytes = 0;  // Before the first difference.
};

struct Matching {
  static constexpr size_t kNone = SIZE_MAX;

  std::vector<size_t> in_b;  // For each of A's, one of B's whose results do not differ, or kNone.
  bool gave_up = false;      // More could perhaps be paired.
};

// Pairs as many as can be. Each thing is given by a sample of its results, or 0 if it has none.
Matching match(const std::vector<uint64_t>& of_a, const std::vector<uint64_t>& of_b,
               const std::function<Kinship(size_t in_a, size_t in_b)>& kinship);

}  // namespace hsarr::analysis
