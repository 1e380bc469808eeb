#include "analysis/reduce/search.h"

#include <algorithm>

namespace hsarr::analysis {
namespace {

class Search {
 public:
  Search(const FirstFailing& first_failing, SearchLimits limits) : first_failing_(first_failing), limits_(limits) {}

  std::optional<Reduction> run(const std::vector<Subset>& tiers) {
    bool fails = try_lengths({0});
    for (auto tier = tiers.begin(); !fails && tier != tiers.end(); ++tier) {
      open_.insert(open_.end(), tier->begin(), tier->end());
      fails = !tier->empty() && try_lengths({open_.size()});
    }
    if (!fails) return std::nullopt;

    while (!open_.empty() && rounds_ < limits_.rounds) {
      const size_t before = open_.size();
      if (!shorten()) break;
      needed_.push_back(open_.back());
      neighbours_ = open_.size() == before ? neighbours_ + 1 : 0;
      open_.pop_back();
      if (limits_.trusts_runs && neighbours_ >= kLeastTrustedRun) keep_untried(std::min(neighbours_, open_.size()));
      too_short_ = 0;
      if (!open_.empty()) try_lengths({0});
    }
    return Reduction{with_first(open_.size()), open_.empty()};
  }

 private:
  static constexpr size_t kLeastTrustedRun = 4;

  void keep_untried(size_t count) {
    needed_.insert(needed_.end(), open_.end() - static_cast<std::ptrdiff_t>(count), open_.end());
    open_.resize(open_.size() - count);
    neighbours_ += count;
  }

  // Drops candidates from the end until the last one is needed. False if the rounds run out first.
  bool shorten() {
    // Where most are needed, halving would cost log n trials for each.
    if (neighbours_ != 0 && too_short_ < open_.size()) try_lengths({open_.size() - 1});
    while (too_short_ < open_.size()) {
      if (rounds_ >= limits_.rounds) return false;
      const size_t gap = open_.size() - too_short_;
      const size_t count = std::min(limits_.width, gap);
      std::vector<size_t> lengths;
      for (size_t i = 1; i <= count; ++i) lengths.push_back(too_short_ + i * (gap + 1) / (count + 1) - 1);
      try_lengths(lengths);
    }
    return true;
  }

  bool try_lengths(const std::vector<size_t>& lengths) {
    std::vector<Subset> subsets;
    subsets.reserve(lengths.size());
    for (const size_t length : lengths) subsets.push_back(with_first(length));
    ++rounds_;
    const std::optional<size_t> failing = first_failing_(subsets);
    if (failing) open_.resize(lengths[*failing]);
    if (const size_t passing = failing.value_or(lengths.size())) too_short_ = lengths[passing - 1] + 1;
    return failing.has_value();
  }

  Subset with_first(size_t length) const {
    Subset subset = needed_;
    subset.insert(subset.end(), open_.begin(), open_.begin() + static_cast<std::ptrdiff_t>(length));
    return subset;
  }

  const FirstFailing& first_failing_;
  SearchLimits limits_;
  Subset needed_, open_;
  size_t too_short_ = 0;   // Runs of `open_` that are shorter than this do not fail.
  size_t neighbours_ = 0;  // How many in a row were needed.
  size_t rounds_ = 0;
};

}  // namespace

std::optional<Reduction> reduce(const std::vector<Subset>& tiers, const FirstFailing& first_failing,
                                SearchLimits limits) {
  return Search(first_failing, limits).run(tiers);
}

}  // namespace hsarr::analysis
