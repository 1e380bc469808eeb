#include "engine/debug/peer_writes.h"

namespace hsarr::engine {
namespace {

uint64_t time_of_event(const Rank& rank, uint64_t wanted) {
  TraceReader trace(rank.trace);
  for (uint64_t number = 0; const Event event : trace.events()) {
    if (number++ == wanted) return rank.start + event.getTime();
  }
  return UINT64_MAX;
}

// These two give a position among the touches.
size_t first_after(const Touches& touches, uint64_t time) {
  const auto is_later = [&](const Touch& touch) {
    return time < (touch.operation == 0 ? touches.time_of_store(touch)
                                        : touches.timings(touch.rank).at(touch.operation).submitted);
  };
  return std::ranges::find_if(touches.all(), is_later) - touches.all().begin();
}

std::optional<size_t> last_read(const Touches& touches, size_t rank, uint64_t operation, uint64_t place) {
  const std::vector<Touch>& all = touches.all();
  const auto read = std::find_if(all.rbegin(), all.rend(), [&](const Touch& touch) {
    return touch.rank == rank && touch.operation == operation && touch.reads && touch.place.contains(place);
  });
  return read == all.rend() ? std::nullopt : std::optional<size_t>(all.rend() - read - 1);
}

}  // namespace

std::optional<PeerWrite> peer_write(const Touches& touches, size_t rank, uint64_t address, uint64_t event,
                                    uint64_t operation) {
  const Job::View* view = touches.view_at(rank, address, event);
  if (!view) return std::nullopt;
  const uint64_t place = view->place_of(address);
  const std::optional<size_t> read = last_read(touches, rank, operation, place);
  const Touch* write =
      touches.last_write(place, read ? *read : first_after(touches, time_of_event(*view->rank, event)));
  if (write && write->rank != rank)
    return PeerWrite{write->rank, write->operation, write->event, write->address + (place - write->place.begin)};
  if (write || view->share->offers) return std::nullopt;
  // Its owner may have filled it before it shared it.
  for (const Job::View& other : touches.job().views()) {
    if (other.share->offers && other.place.contains(place))
      return PeerWrite{static_cast<size_t>(other.rank - touches.job().ranks().data()), 0, other.share->event,
                       other.address_of(place)};
  }
  return std::nullopt;
}

}  // namespace hsarr::engine
