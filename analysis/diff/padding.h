#pragma once

// Decides about differences in those parts of the arguments that may be padding, by what the results show.

#include <optional>

#include "analysis/diff/work_list.h"

namespace hsarr::analysis {

class PaddingJudge {
 public:
  struct Suspicion {
    size_t item = 0;  // Of A's.
    std::string message;
  };

  // `in_b` gives, for each item of A's, its index in B.
  PaddingJudge(const WorkList& a, const WorkList& b, const SpilledVector<size_t>& in_b) : a_(a), b_(b), in_b_(in_b) {}

  // For each item of A's that B has too, in order, for as long as the two runs agree in everything else.
  void take(size_t item);
  void results_agree() { cleared_ = suspects_.size(); }

  bool has_seen_results() const { return cleared_ != 0; }  // Of work that came after a difference.

  struct Verdict {
    std::optional<Suspicion> cause;  // The difference that is least like padding, unless all of them are like it.
    std::string first;               // The first difference of all, if there is one.
  };
  Verdict verdict() const;

 private:
  std::vector<size_t> items_to_read() const;

  const WorkList& a_;
  const WorkList& b_;
  const SpilledVector<size_t>& in_b_;
  std::vector<size_t> suspects_;  // The items that differ in what may be padding.
  size_t cleared_ = 0;            // After so many of them, results still agreed.
};

}  // namespace hsarr::analysis
