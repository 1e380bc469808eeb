#include "analysis/races/handshakes.h"

namespace hsarr::analysis {

// All that comes before a party. The recorder finds the host's stores in no particular order, so once the past holds
// one of them that released a flag, it holds them all.
class Handshakes::Past {
 public:
  Past(const std::unordered_map<Party, Standing>& parties, Party of) : parties_(parties) { add(of); }

  void add(Party party) {
    const Standing& standing = parties_.at(party);
    places_.add(standing.earlier);
    if (standing.is_host) {
      host_stores_.insert(party);
    } else {
      places_.add(standing.place);
    }
    latest_ = std::max(latest_, party);
  }

  bool was_added(Party party) const {
    return parties_.at(party).is_host ? host_stores_.contains(party) : places_.contains(parties_.at(party).place);
  }
  bool holds(Party party) const { return parties_.at(party).is_host ? !host_stores_.empty() : was_added(party); }

  bool has_acquired(Handshake handshake) const {
    if (handshake.acquirer == kPollingHost) return handshake.releaser < latest_;
    return handshake.acquirer == kWhoeverWaits || holds(handshake.acquirer);
  }

 private:
  const std::unordered_map<Party, Standing>& parties_;
  PlaceSet places_;
  std::set<Party> host_stores_;
  Party latest_ = 0;  // The host took this step last, and may have polled whatever it had submitted before.
};

Handshakes::Party Handshakes::add_party(Standing standing) {
  parties_[next_party_] = std::move(standing);
  return next_party_++;
}

void Handshakes::list_parties(std::vector<Party>& parties) const {
  for (const auto [releaser, acquirer] : handshakes_) parties.insert(parties.end(), {releaser, acquirer});
}

void Handshakes::add(Party releaser, Party acquirer) {
  if (known_pairs_.emplace(releaser, acquirer).second) handshakes_.push_back({releaser, acquirer});
}

// In a correct program the chain is nearly always close by, so the search widens from there.
Handshakes::Answer Handshakes::order_between(Party one, Party other, size_t near) {
  for (size_t reach = 16;; reach *= 8) {
    const size_t from = near - std::min(near, reach), to = std::min(size(), near + reach);
    const auto nearby = std::span(handshakes_).subspan(from, to - from);
    if (leads(one, other, nearby) || leads(other, one, nearby)) return Answer::ordered;
    if (nearby.size() == size()) return Answer::unordered;
    if (steps_ > kMostSteps) return Answer::gave_up;
  }
}

bool Handshakes::leads(Party first, Party second, std::span<const Handshake> handshakes) {
  Past past(parties_, second);
  for (bool grew = true; grew; steps_ += handshakes.size()) {
    grew = false;
    for (auto next = handshakes.rbegin(); next != handshakes.rend(); ++next) {
      if (!past.has_acquired(*next) || past.was_added(next->releaser)) continue;
      past.add(next->releaser);
      if (past.holds(first)) return true;
      grew = true;
    }
  }
  return false;
}

}  // namespace hsarr::analysis
