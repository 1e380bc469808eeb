#include "analysis/diff/matching.h"

#include <set>
#include <unordered_map>

namespace hsarr::analysis {
namespace {

class Matcher {
 public:
  Matcher(const std::vector<uint64_t>& of_a, const std::vector<uint64_t>& of_b,
          const std::function<Kinship(size_t, size_t)>& kinship)
      : samples_a_(of_a), samples_b_(of_b), kinship_(kinship), in_a_(of_b.size(), kNone) {
    matching_.in_b.assign(of_a.size(), kNone);
    for (size_t b = 0; b < of_b.size(); ++b) {
      free_.insert(b);
      free_by_sample_.emplace(of_b[b], b);
    }
  }

  // Those with results choose first, since the others fit anywhere.
  Matching run() && {
    for_each_unpaired([&](size_t a) { take_like_sample(a); });
    for_each_unpaired([&](size_t a) {
      if (samples_a_[a] != 0) take_closest(a);
    });
    for_each_unpaired([&](size_t a) { take_closest(a); });
    for_each_unpaired([&](size_t a) { displace_others(a); });
    return std::move(matching_);
  }

 private:
  static constexpr size_t kNone = Matching::kNone;
  static constexpr size_t kClosestCandidates = 64;
  static constexpr uint64_t kMostDisplacingSteps = 200'000;

  void for_each_unpaired(auto visit) {
    for (size_t a = 0; a < samples_a_.size() && !free_.empty(); ++a) {
      if (matching_.in_b[a] == kNone) visit(a);
    }
  }

  void pair(size_t a, size_t b) {
    matching_.in_b[a] = b;
    in_a_[b] = a;
    free_.erase(b);
    free_by_sample_.erase({samples_b_[b], b});
  }

  void take_like_sample(size_t a) {
    const auto like = free_by_sample_.lower_bound({samples_a_[a], 0});
    if (samples_a_[a] == 0 || like == free_by_sample_.end() || like->first != samples_a_[a]) return;
    if (!kinship_(a, like->second).differs) pair(a, like->second);
  }

  void take_closest(size_t a) {
    size_t closest = kNone, tried = 0;
    uint64_t most_equal = 0;
    for (auto b = free_.begin(); b != free_.end() && tried++ < kClosestCandidates; ++b) {
      const Kinship kinship = kinship_(a, *b);
      if (kinship.differs || (closest != kNone && kinship.equal_bytes <= most_equal)) continue;
      closest = *b;
      most_equal = kinship.equal_bytes;
      if (samples_a_[a] == 0) break;
    }
    if (closest != kNone) pair(a, closest);
  }

  // Looks for a chain in which each takes the partner of the next, and the last a free one.
  void displace_others(size_t first) {
    std::unordered_map<size_t, size_t> wanted_by;
    std::vector<size_t> seekers{first};
    for (size_t next = 0; next < seekers.size(); ++next) {
      for (size_t b = 0; b < in_a_.size(); ++b) {
        if (++steps_ > kMostDisplacingSteps) {
          matching_.gave_up = true;
          return;
        }
        if (wanted_by.contains(b) || kinship_(seekers[next], b).differs) continue;
        wanted_by[b] = seekers[next];
        if (in_a_[b] == kNone) return shift_partners(b, wanted_by);
        seekers.push_back(in_a_[b]);
      }
    }
  }

  void shift_partners(size_t b, const std::unordered_map<size_t, size_t>& wanted_by) {
    while (b != kNone) {
      const size_t a = wanted_by.at(b), former = matching_.in_b[a];
      pair(a, b);
      b = former;
    }
  }

  const std::vector<uint64_t>& samples_a_;
  const std::vector<uint64_t>& samples_b_;
  const std::function<Kinship(size_t, size_t)>& kinship_;
  Matching matching_;
  std::vector<size_t> in_a_;
  std::set<size_t> free_;
  std::set<std::pair<uint64_t, size_t>> free_by_sample_;
  uint64_t steps_ = 0;
};

}  // namespace

Matching match(const std::vector<uint64_t>& of_a, const std::vector<uint64_t>& of_b,
               const std::function<Kinship(size_t, size_t)>& kinship) {
  return Matcher(of_a, of_b, kinship).run();
}

}  // namespace hsarr::analysis
