#include "analysis/diff/alignment.h"

#include <list>

namespace hsarr::analysis {
namespace {

constexpr size_t kMaxCandidateThreads = 64;

// Items that are aligned as a whole, in order: a thread's, or a single one.
struct Run {
  std::vector<size_t> items;
  uint64_t signature = 0;
  uint64_t structures = 0;
  uint64_t sample = 0;

  void add(size_t index, const WorkItem& item) {
    items.push_back(index);
    signature = checksum_of(bytes_of(item.signature), signature);
    structures = checksum_of(bytes_of(item.structures), structures);
    sample = checksum_of(bytes_of(item.sample), sample);
  }
};
using Runs = std::list<Run>;

Runs threads_of(const std::vector<WorkItem>& items) {
  Runs threads;
  std::unordered_map<uint32_t, Run*> by_number;
  for (size_t i = 0; i < items.size(); ++i) {
    Run*& thread = by_number[items[i].thread];
    if (!thread) thread = &threads.emplace_back();
    thread->add(i, items[i]);
  }
  return threads;
}

Runs single_items_of(const Runs& threads, const std::vector<WorkItem>& items) {
  Runs singles;
  for (const Run& thread : threads) {
    for (const size_t index : thread.items) singles.emplace_back().add(index, items[index]);
  }
  singles.sort([](const Run& one, const Run& other) { return one.items < other.items; });
  return singles;
}

std::multiset<uint64_t> signatures_of(const Runs& runs) {
  std::multiset<uint64_t> signatures;
  for (const Run& run : runs) signatures.insert(run.signature);
  return signatures;
}

class Aligner {
 public:
  Aligner(const std::vector<WorkItem>& a, const std::vector<WorkItem>& b)
      : a_(a), b_(b), result_{std::vector(a.size(), Alignment::kNone), std::vector(b.size(), Alignment::kNone)} {}

  Alignment run() && {
    Runs of_a = threads_of(a_);
    Runs of_b = threads_of(b_);
    pair_equal(of_a, of_b);
    if (of_a.size() > 1 || of_b.size() > 1) {
      Runs singles_of_a = single_items_of(of_a, a_);
      Runs singles_of_b = single_items_of(of_b, b_);
      result_.redistributed = signatures_of(singles_of_a) == signatures_of(singles_of_b);
      if (result_.redistributed) pair_equal(singles_of_a, singles_of_b);
    }
    if (!result_.redistributed) pair_closest(of_a, of_b);
    return std::move(result_);
  }

 private:
  // Takes out the runs that do the same work, and first those that also have like structures and results.
  void pair_equal(Runs& of_a, Runs& of_b) {
    enum { kBySample = 1, kByStructures = 2 };
    for (int by = kBySample | kByStructures; by >= 0; --by) {
      const auto key_of = [&](const Run& run) {
        return std::array{run.signature, by & kByStructures ? run.structures : 0, by & kBySample ? run.sample : 0};
      };
      std::multimap<std::array<uint64_t, 3>, Runs::iterator> candidates;
      for (auto run = of_b.begin(); run != of_b.end(); ++run) candidates.emplace(key_of(*run), run);
      of_a.remove_if([&](const Run& run) {
        const auto found = candidates.lower_bound(key_of(run));
        if (found == candidates.end() || found->first != key_of(run)) return false;
        pair(run, *found->second);
        of_b.erase(found->second);
        candidates.erase(found);
        return true;
      });
    }
  }

  void pair_closest(const Runs& of_a, Runs& of_b) {
    for (const Run& run : of_a) {
      if (of_b.empty()) of_b.emplace_back();
      const auto end = std::next(of_b.begin(), std::min(of_b.size(), kMaxCandidateThreads));
      const auto closest =
          std::ranges::max_element(of_b.begin(), end, {}, [&](const Run& other) { return likeness(run, other); });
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

  const std::vector<WorkItem>& a_;
  const std::vector<WorkItem>& b_;
  Alignment result_;
};

}  // namespace

Alignment align(const std::vector<WorkItem>& a, const std::vector<WorkItem>& b) { return Aligner(a, b).run(); }

}  // namespace hsarr::analysis
