#pragma once

// The order that flags in memory give, beside that of queues and signals.

#include <set>
#include <unordered_map>
#include <vector>

#include "model/order/place_set.h"

namespace hsarr::analysis {

class Handshakes {
 public:
  using Party = size_t;  // An operation or a store of the host's, numbered in trace order.

  // Acquirers whose reading a trace does not show.
  static constexpr Party kPollingHost = SIZE_MAX;
  static constexpr Party kWhoeverWaits = SIZE_MAX - 1;  // On a signal that a kernel changes.

  struct Standing {
    bool is_host = false;
    uint64_t place = 0;
    PlaceSet earlier;  // What has finished before it, by queues and signals alone.
  };
  enum class Answer { ordered, unordered, gave_up };

  Party add_party(Standing standing);
  Standing& standing_of(Party party) { return parties_.at(party); }
  void list_parties(std::vector<Party>& parties) const;  // Of the handshakes. Any other may be forgotten.
  void forget(Party party) { parties_.erase(party); }

  // The acquirer atomically read what the releaser wrote.
  void add(Party releaser, Party acquirer);
  size_t size() const { return handshakes_.size(); }

  // Whether a chain of handshakes leads from either party to the other. The search starts at handshake `near`, and all
  // searches share a budget.
  Answer order_between(Party one, Party other, size_t near);

 private:
  static constexpr uint64_t kMostSteps = 200'000'000;

  struct Handshake {
    Party releaser, acquirer;
  };
  class Past;

  bool leads(Party first, Party second, std::span<const Handshake> handshakes);

  std::unordered_map<Party, Standing> parties_;
  Party next_party_ = 0;
  std::vector<Handshake> handshakes_;
  std::set<std::pair<Party, Party>> known_pairs_;
  uint64_t steps_ = 0;
};

}  // namespace hsarr::analysis
