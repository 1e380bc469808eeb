#pragma once

// Which item of one run's work is which of another's, however their threads were numbered and interleaved.

#include "analysis/diff/work_list.h"

namespace hsarr::analysis {

struct Alignment {
  static constexpr size_t kNone = SIZE_MAX;

  // For each item of a list, its counterpart in the other, which runs the same kernel or is a copy too; or kNone.
  SpilledVector<size_t> in_b;
  SpilledVector<size_t> in_a;

  // Where two threads that correspond part ways: the next item of each, of which one may be kNone.
  std::vector<std::pair<size_t, size_t>> partings;

  bool redistributed = false;  // The same work is there, but on other threads.
  bool gave_up = false;        // There were too many like ones to try each with each, so a pair may be the wrong one.
};

Alignment align(const WorkList& a, const WorkList& b);

}  // namespace hsarr::analysis
