#include "engine/job/races.h"

#include <fmt/format.h>

#include "analysis/races/shadow_memory.h"
#include "engine/checks/kernel_code.h"

namespace hsarr::engine {
namespace {

constexpr size_t kMostReaders = 1024;  // Of one byte, that nothing orders.
constexpr size_t kMostRaces = 200;

struct RankRace {
  const Touch *writer, *other;
  uint64_t place = 0, count = 0;
};

class RaceSearch {
 public:
  explicit RaceSearch(const Touches& touches) : touches_(touches), all_(touches.all()), ranks_(touches.job().ranks()) {
    survey();
    for (size_t index = 0; index < all_.size(); ++index) take(index);
  }

  std::vector<RankRace> races;
  bool is_complete() const { return !has_more_ && !shadow_.missed_readers(); }

 private:
  // For each rank, its touches before this position are known to be over.
  using Knowledge = std::vector<size_t>;

  void survey() {
    std::vector<std::unordered_map<uint64_t, size_t>> last_touches(ranks_.size());
    for (size_t index = 0; index < all_.size(); ++index) {
      const Touch& touch = all_[index];
      if (touch.operation != 0) last_touches[touch.rank][touch.operation] = index;
      if (touch.reads && touch.is_coherent()) flags_.add(touch.place);
    }
    for (size_t rank = 0; rank < ranks_.size(); ++rank) {
      auto& over = last_over_by_[rank];
      for (const auto& [operation, index] : last_touches[rank]) {
        size_t& last = over[touches_.timings(rank).at(operation).finished];
        last = std::max(last, index);
      }
      for (size_t latest = 0; auto& [time, index] : over) index = latest = std::max(latest, index);
      shares_signals_ |= std::ranges::count(ranks_[rank].shares, Share::Kind::SIGNAL, &Share::kind) != 0;
    }
  }

  void learn_from(size_t earlier, Knowledge& own) const {
    std::ranges::transform(own, *knowledge_at_[earlier], own.begin(), std::ranges::max);
    if (all_[earlier].operation != 0) own[all_[earlier].rank] = std::max(own[all_[earlier].rank], earlier + 1);
  }

  // What the other ranks' hosts had seen finish by some time. The end of a process is a message too.
  void learn_from_hosts(uint64_t heard, uint64_t now, Knowledge& own) const {
    for (size_t rank = 0; rank < ranks_.size(); ++rank) {
      const bool has_ended = ranks_[rank].start + ranks_[rank].end_time < now;
      const auto& over = last_over_by_[rank];
      const auto after = over.upper_bound(has_ended ? now : heard);
      if (after != over.begin() && std::prev(after)->second < knowledge_at_.size())
        learn_from(std::prev(after)->second, own);
      // A shared signal may have passed on more than that.
      if (shares_signals_ && latest_[rank]) learn_from(*latest_[rank], own);
      if (flags_for_hosts_[rank]) learn_from(*flags_for_hosts_[rank], own);
    }
  }

  void take(size_t index) {
    const Touch& touch = all_[index];
    std::shared_ptr<const Knowledge> known = knowledge_[touch.rank];
    const auto revise = [&](auto change) {
      Knowledge more = *known;
      change(more);
      if (more != *known) known = std::make_shared<Knowledge>(std::move(more));
    };
    if (touch.operation == 0) {
      const uint64_t now = touches_.time_of_store(touch);
      revise([&](Knowledge& own) { learn_from_hosts(now, now, own); });
    } else if (started_.emplace(touch.rank, touch.operation).second) {
      const Touches::Timing& timing = touches_.timings(touch.rank).at(touch.operation);
      revise([&](Knowledge& own) { learn_from_hosts(timing.heard, timing.submitted, own); });
    }
    const auto precedes = [&](size_t earlier) {
      return all_[earlier].operation != 0 &&
             (all_[earlier].rank == touch.rank || earlier < (*known)[all_[earlier].rank]);
    };
    for (const auto& conflict : shadow_.access(index, touch.place, touch.writes, precedes)) {
      const Touch& earlier = all_[conflict.earlier];
      if (touch.reads && touch.is_coherent() && conflict.earlier_wrote) {
        revise([&](Knowledge& own) { learn_from(conflict.earlier, own); });
      } else if (touch.operation != 0 && earlier.operation != 0 && !is_on_flag(earlier, touch, conflict.range)) {
        conflict.earlier_wrote ? add(earlier, touch, conflict.range.begin) : add(touch, earlier, conflict.range.begin);
      }
    }
    knowledge_at_.push_back(known);
    if (touch.operation == 0) return;
    knowledge_[touch.rank] = known;
    latest_[touch.rank] = index;
    if (may_be_polled_by_host(touch)) flags_for_hosts_[touch.rank] = index;
  }

  // A single word in host memory that no kernel polls, as of HIP's events between processes.
  bool may_be_polled_by_host(const Touch& touch) const {
    return touch.writes && touch.place.size() <= sizeof(uint64_t) && !flags_.overlaps(touch.place) &&
           touches_.view_at(touch.rank, touch.address, touch.event)->share->kind == Share::Kind::HOST_FILE;
  }

  // An atomic store is often the same instruction as a plain one, so only the loads tell what is a flag.
  bool is_on_flag(const Touch& earlier, const Touch& later, Range place) const {
    return earlier.reads ? earlier.is_coherent() && (!earlier.writes || later.writes)
                         : later.writes && flags_.overlaps(place);
  }

  void add(const Touch& writer, const Touch& other, uint64_t place) {
    const auto instruction = [](const Touch& touch) {
      return std::pair(touch.rank, touch.access ? touch.access->pc : 0);
    };
    const auto [entry, is_new] = by_instructions_.try_emplace({instruction(writer), instruction(other)}, races.size());
    if (is_new && races.size() < kMostRaces) races.push_back({&writer, &other, place});
    entry->second < races.size() ? static_cast<void>(++races[entry->second].count)
                                 : static_cast<void>(has_more_ = true);
  }

  const Touches& touches_;
  const std::vector<Touch>& all_;
  const std::vector<Rank>& ranks_;
  RangeSet flags_;
  bool shares_signals_ = false, has_more_ = false;
  // For each rank, by a time: the last touch of the operations that had finished.
  std::vector<std::map<uint64_t, size_t>> last_over_by_{ranks_.size()};
  std::vector<std::shared_ptr<const Knowledge>> knowledge_{ranks_.size(), std::make_shared<Knowledge>(ranks_.size())};
  std::vector<std::shared_ptr<const Knowledge>> knowledge_at_;  // By touch.
  using TouchOfEach = std::vector<std::optional<size_t>>;
  TouchOfEach latest_ = TouchOfEach(ranks_.size()), flags_for_hosts_ = latest_;
  std::set<std::pair<size_t, uint64_t>> started_;
  analysis::ShadowMemory shadow_{kMostReaders};
  std::map<std::pair<std::pair<size_t, uint64_t>, std::pair<size_t, uint64_t>>, size_t> by_instructions_;
};

}  // namespace

void find_races_between_ranks(const Touches& touches, const Requests& requests, std::vector<replay::Result>& results) {
  const RaceSearch search(touches);
  Touches::Asked asked;
  for (const RankRace& race : search.races)
    asked.insert(asked.end(), {{race.writer, race.place}, {race.other, race.place}});
  std::vector<TouchTerms> terms = touches.describe(asked, requests, results);
  for (size_t i = 0; i < search.races.size(); ++i) {
    const RankRace& race = search.races[i];
    auto& [finding, subject, bytes] = terms[2 * i];
    const TouchTerms& other = terms[2 * i + 1];
    const uint32_t own_rank = *results[race.writer->rank].rank, other_rank = *results[race.other->rank].rank;
    finding.kind = FindingKind::race;
    finding.message =
        fmt::format("{} writes {}, and {} of rank {} {} it, with no flag or message between the ranks to order them",
                    subject, bytes, other.subject, other_rank, race.other->writes ? "writes" : "reads");
    Detail& detail = finding.detail;
    detail.count = race.count;
    detail.other_rank = other_rank;
    detail.other_dispatch = other.finding.dispatch;
    detail.other_event = other.finding.event;
    detail.other_site = other.finding.detail.site;
    if (detail.site) finding.message.add(fmt::format("rank {} does so {}", own_rank, site_text(*detail.site)));
    if (detail.other_site)
      finding.message.add(fmt::format("rank {} does so {}", other_rank, site_text(*detail.other_site)));
    results[race.writer->rank].findings.push_back(std::move(finding));
  }
  if (!search.is_complete())
    results.front().notes.emplace_back("There may be more races between the ranks than these.");
}

}  // namespace hsarr::engine
