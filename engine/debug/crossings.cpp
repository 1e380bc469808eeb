// How the search behind `why` goes from one rank of a job into another.

#include <fmt/format.h>

#include <deque>

#include "engine/debug/tracker.h"

namespace hsarr::engine {
namespace {

constexpr size_t kMostCrossings = 16;

}  // namespace

// The reader is an operation, or else the host at that event.
bool Tracker::crosses(const Lead& lead, uint64_t event, uint64_t operation, Time time) {
  const uint64_t address = lead.spot.address;
  const std::optional<PeerWrite> write = history_.peer_write(address, event, operation);
  if (!write) return false;
  learn_type(value_in(lead.spot), lead.type);
  list(time,
       {.kind = OriginStep::Kind::peer,
        .event = event,
        .address = address,
        .message = fmt::format("{} comes from rank {}, through {}", kValue, history_.number_of_rank(write->rank),
                               history_.describe(address, event))},
       value_in(lead.spot), fmt::format("peer {} {} {}", write->rank, write->event, address / 8));
  crossings_.push_back({*write, lead});
  return true;
}

void Tracker::take_over(const Crossing& crossing) {
  const Writers& writers = history_.writers();
  const PeerWrite& write = crossing.write;
  const isa::Spot& seen = crossing.lead.spot;
  search_writers({.spot = {.address = write.address, .size = seen.size, .value = seen.value},
                  .type = crossing.lead.type,
                  .was_seen_by_peer = true},
                 write.operation != 0 ? writers.start_of(write.operation) + 1 : writers.before_event(write.event + 1));
}

Origins Tracker::finish(std::string subject) {
  Origins origins = finish_in_rank();
  origins.subject = std::move(subject);
  std::deque<Crossing> open(crossings_.begin(), crossings_.end());
  std::set<std::tuple<size_t, uint64_t, uint64_t>> followed;
  for (size_t count = 0; !open.empty() && count < kMostCrossings; ++count) {
    const size_t rank = open.front().write.rank;
    Tracker peer(history_.of_rank(rank), effort_left_ / 2);
    std::erase_if(open, [&](const Crossing& crossing) {
      const PeerWrite& write = crossing.write;
      if (write.rank == rank && followed.emplace(rank, write.event, write.address).second) peer.take_over(crossing);
      return write.rank == rank;
    });
    Origins earlier = peer.finish_in_rank();
    effort_left_ = effort_left_ / 2 + peer.effort_left_;
    std::ranges::move(earlier.steps, std::back_inserter(origins.steps));
    for (const std::string& note : earlier.notes) {
      const std::string own = fmt::format("rank {}: {}", history_.number_of_rank(rank), note);
      if (std::ranges::count(origins.notes, own) == 0) origins.notes.push_back(own);
    }
    open.insert(open.end(), peer.crossings_.begin(), peer.crossings_.end());
  }
  if (!open.empty()) {
    origins.notes.push_back(
        fmt::format("The search stops after {} moves from rank to rank. To go on, give `hsarr why` "
                    "the rank, the address and the dispatch of a step.",
                    kMostCrossings));
  }
  return origins;
}

}  // namespace hsarr::engine
