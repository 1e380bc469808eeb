#include "analysis/diff/alignment.h"

#include <list>
#include <numeric>

#include "analysis/diff/result_diff.h"

namespace hsarr::analysis {
namespace {

constexpr size_t kMaxCandidates = 64;

// Items that are aligned as a whole, in order: a thread's, or a single one.
struct Run {
  SpilledVector<size_t> items;
  uint64_t signature = 0;
  uint64_t structures = 0;
  uint64_t sample = 0;

  void add(size_t index, const WorkItem& item) {
    items.push_back(index);
    signature = checksum_of(bytes_of(item.signature), signature);
    structures = checksum_of(bytes_of(item.structures), structures);
    if (item.sample != 0) sample = checksum_of(bytes_of(item.sample), sample);
  }
};
using Runs = std::list<Run>;

Runs threads_of(const SpilledVector<WorkItem>& items) {
  Runs threads;
  std::unordered_map<uint32_t, Run*> by_number;
  for (size_t i = 0; i < items.size(); ++i) {
    Run*& thread = by_number[items[i].thread];
    if (!thread) thread = &threads.emplace_back();
    thread->add(i, items[i]);
  }
  return threads;
}

Runs single_items_of(const Runs& threads, const SpilledVector<WorkItem>& items) {
  Runs singles;
  for (const Run& thread : threads) {
    for (size_t i = 0; i < thread.items.size(); ++i)
      singles.emplace_back().add(thread.items[i], items[thread.items[i]]);
  }
  singles.sort([](const Run& one, const Run& other) { return one.items[0] < other.items[0]; });
  return singles;
}

std::multiset<uint64_t> signatures_of(const Runs& runs) {
  std::multiset<uint64_t> signatures;
  for (const Run& run : runs) signatures.insert(run.signature);
  return signatures;
}

class Aligner {
 public:
  Aligner(const WorkList& a, const WorkList& b)
      : a_(a.items()),
        b_(b.items()),
        results_(a, b),
        result_{{a_.size(), Alignment::kNone}, {b_.size(), Alignment::kNone}} {}

  Alignment run() && {
    Runs of_a = threads_of(a_);
    Runs of_b = threads_of(b_);
    take(pair_equal(of_a, of_b, Results::must_agree));
    if (of_a.size() > 1 || of_b.size() > 1) pair_single_items(of_a, of_b);
    if (result_.redistributed) return std::move(result_);
    take(pair_equal(of_a, of_b, Results::may_differ));
    pair_closest(of_a, of_b);
    return std::move(result_);
  }

 private:
  enum class Results { must_agree, may_differ };
  using Pairs = std::vector<std::pair<Run, Run>>;
  using Group = std::vector<Runs::iterator>;

  // A pool's threads take whichever job is next. Where they did like work all the same, only results show that.
  void pair_single_items(const Runs& of_a, const Runs& of_b) {
    Runs singles_of_a = single_items_of(of_a, a_);
    Runs singles_of_b = single_items_of(of_b, b_);
    if (signatures_of(singles_of_a) != signatures_of(singles_of_b)) return;
    const Pairs pairs = pair_equal(singles_of_a, singles_of_b, Results::must_agree);
    const auto has_like_results = [](const auto& pair) { return pair.first.sample == pair.second.sample; };
    result_.redistributed = signatures_of(of_a) != signatures_of(of_b) ||
                            (singles_of_a.empty() && std::ranges::all_of(pairs, has_like_results));
    if (!result_.redistributed) return;
    take(pairs);
    take(pair_equal(singles_of_a, singles_of_b, Results::may_differ));
  }

  // Takes out the runs that do the same work, and first those that also have like structures.
  Pairs pair_equal(Runs& of_a, Runs& of_b, Results results) {
    Pairs pairs;
    for (const bool by_structures : {true, false}) {
      std::map<std::pair<uint64_t, uint64_t>, std::pair<Group, Group>> groups;
      const auto group_of = [&](const Run& run) -> auto& {
        return groups[{run.signature, by_structures ? run.structures : 0}];
      };
      for (auto run = of_a.begin(); run != of_a.end(); ++run) group_of(*run).first.push_back(run);
      for (auto run = of_b.begin(); run != of_b.end(); ++run) group_of(*run).second.push_back(run);
      for (const auto& [key, group] : groups) {
        const auto& [in_a, in_b] = group;
        const std::vector<size_t> partners =
            results == Results::must_agree ? agreeing_partners(in_a, in_b) : closest_partners(in_a, in_b);
        for (size_t i = 0; i < partners.size(); ++i) {
          if (partners[i] == Matching::kNone) continue;
          pairs.emplace_back(std::move(*in_a[i]), std::move(*in_b[partners[i]]));
          of_a.erase(in_a[i]);
          of_b.erase(in_b[partners[i]]);
        }
      }
    }
    return pairs;
  }

  std::vector<size_t> agreeing_partners(const Group& in_a, const Group& in_b) {
    const auto samples_of = [](const Group& group) {
      std::vector<uint64_t> samples;
      for (const auto run : group) samples.push_back(run->sample);
      return samples;
    };
    Matching matching = match(samples_of(in_a), samples_of(in_b),
                              [&](size_t one, size_t other) { return kinship(*in_a[one], *in_b[other]); });
    result_.gave_up |= matching.gave_up;
    return std::move(matching.in_b);
  }

  // For each, the one whose results agree for longest.
  std::vector<size_t> closest_partners(const Group& in_a, const Group& in_b) {
    std::list<size_t> left(in_b.size());
    std::iota(left.begin(), left.end(), 0);
    std::vector<size_t> partners;
    while (partners.size() < std::min(in_a.size(), in_b.size())) {
      const Run& run = *in_a[partners.size()];
      const auto closest = best_of(left, [&](size_t other) { return kinship(run, *in_b[other]).equal_bytes; });
      partners.push_back(*closest);
      left.erase(closest);
    }
    return partners;
  }

  template <typename List>
  typename List::iterator best_of(List& candidates, auto score) {
    result_.gave_up |= candidates.size() > kMaxCandidates;
    const auto end = std::next(candidates.begin(), std::min(candidates.size(), kMaxCandidates));
    return std::ranges::max_element(candidates.begin(), end, {}, score);
  }

  Kinship kinship(const Run& of_a, const Run& of_b) {
    Kinship total;
    for (size_t i = 0; i < std::min(of_a.items.size(), of_b.items.size()) && !total.differs; ++i) {
      const Kinship of_item = results_.kinship(of_a.items[i], of_b.items[i]);
      total = {of_item.differs, total.equal_bytes + of_item.equal_bytes};
    }
    return total;
  }

  void take(const Pairs& pairs) {
    for (const auto& [of_a, of_b] : pairs) pair(of_a, of_b);
  }

  void pair_closest(const Runs& of_a, Runs& of_b) {
    for (const Run& run : of_a) {
      if (of_b.empty()) of_b.emplace_back();
      const auto closest = best_of(of_b, [&](const Run& other) { return likeness(run, other); });
      pair(run, *closest);
      of_b.erase(closest);
    }
    for (const Run& run : of_b) pair({}, run);
  }

  size_t likeness(const Run& of_a, const Run& of_b) const {
    size_t equal = 0;
    for (size_t i = 0; i < std::min(of_a.items.size(), of_b.items.size()); ++i) {
      equal += a_[of_a.items[i]].signature == b_[of_b.items[i]].signature;
    }
    return equal;
  }

  void pair(const Run& of_a, const Run& of_b) {
    const auto item_of = [](const Run& run, size_t i) {
      return i < run.items.size() ? run.items[i] : Alignment::kNone;
    };
    for (size_t i = 0; i < std::max(of_a.items.size(), of_b.items.size()); ++i) {
      const size_t one = item_of(of_a, i);
      const size_t other = item_of(of_b, i);
      if (one == Alignment::kNone || other == Alignment::kNone || *a_[one].title != *b_[other].title) {
        result_.partings.emplace_back(one, other);
        return;
      }
      result_.in_b[one] = other;
      result_.in_a[other] = one;
    }
  }

  const SpilledVector<WorkItem>& a_;
  const SpilledVector<WorkItem>& b_;
  ResultComparer results_;
  Alignment result_;
};

}  // namespace

Alignment align(const WorkList& a, const WorkList& b) { return Aligner(a, b).run(); }

}  // namespace hsarr::analysis
