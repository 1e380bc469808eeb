#include "replay/job/peers.h"

#include <unistd.h>

namespace hsarr::replay {

bool Peers::is_seen_by_peers(Event event) const {
  using E = schema::Event;
  switch (event.which()) {
    case E::WRITE: {
      // The recorder logs the CPU's stores to VRAM late, so they take the turn of the `stored` event before them.
      const auto write = event.getWrite();
      const Buffer* buffer = context_.state.buffer_at(write.getAddress());
      const bool is_in_vram = buffer && (buffer->kind == schema::Allocation::Kind::DEVICE ||
                                         buffer->kind == schema::Allocation::Kind::SHARED);
      return !write.getSameLook() && !(is_in_vram && !has_unknown_writer(write));
    }
    case E::ALLOCATE:
      return shares_.is_joined(Range::of(event.getAllocate().getAddress(), event.getAllocate().getSize()));
    case E::PACKET:
    case E::COPY:
    case E::FINISHED:
    case E::CHECK:
    case E::STORED:
    case E::CHANGE_SIGNAL:
    case E::SHARING:
    case E::FREE:
    case E::DESTROY_SIGNAL:
    case E::DESTROY_QUEUE:
    case E::STOP:
    case E::END:
      return true;
    default:
      return false;
  }
}

// Until they share something, ranks run side by side.
void Peers::await_turn_for(Event event, Scheduler& scheduler) {
  if (context_.job.has_peers && shares_.has_joined() && is_seen_by_peers(event)) await_turn(shares_.now(), scheduler);
}

void Peers::await_end(Scheduler& scheduler) {
  is_gone_ = context_.job.went_first;
  if (context_.job.has_peers && !is_gone_) await_turn(Yield::kEnd, scheduler);
}

void Peers::await_turn(uint64_t time, Scheduler& scheduler) {
  time_ = time;
  const auto is_on_turn = [&] { return cue_.kind == Cue::Kind::go && time <= cue_.until; };
  while (!is_on_turn() || cue_.peers_have_work) {
    scheduler.run_all_or_give_way();
    has_moved_ |= context_.lookout.take_movement();
    if (is_on_turn() && !has_moved_) return;
    yield({.has_work = !scheduler.lanes().empty()});
    if (cue_.kind == Cue::Kind::look_again) scheduler.look_again();
  }
}

void Peers::yield(Yield standing) {
  standing.time = time_;
  standing.has_moved = std::exchange(has_moved_, false) | context_.lookout.take_movement();
  engine_.send(standing);
  cue_ = std::get<Cue>(receive());
}

Command Peers::receive() {
  std::optional<Command> command = engine_.receive();
  if (!command) _exit(0);  // Nobody is left to answer.
  return std::move(*command);
}

std::pair<Offer, File> Peers::take(uint64_t object) {
  do {
    engine_.send(Take{object});
    const Offer offer = std::get<Offer>(receive());
    if (offer.object == object) return {offer, receive_file_of(offer, engine_)};
  } while (await());
  throw Stop{Outcome::hang,
             {FindingKind::hang, "it takes something of another rank's, which has stopped before it could offer that"}};
}

bool Peers::may_wait_for_outsider(const RangeSet& polled) const {
  // Format 1 says only that something was shared, and not what.
  if (context_.survey.rank.clock == 0 && !context_.survey.unseen.empty()) return !polled.empty();
  return context_.lookout.motion() == Motion::unknown ? shares_.has_outsiders() : shares_.may_wait_for_outsider(polled);
}

bool Peers::may_change(const RangeSet& polled) const {
  return context_.job.has_peers && shares_.has_joined() && (polled.empty() || shares_.may_wait_for_peer(polled));
}

void Peers::let_look() {
  if (!may_change({}) || !cue_.peers_have_work || is_gone_) return;
  note_change();  // A GPU does not say whether it has made any.
  yield({.has_work = true});
}

bool Peers::await() {
  if (!is_gone_) yield({.is_blocked = true, .has_work = true});
  return !is_gone_ && cue_.kind != Cue::Kind::give_up;
}

bool Peers::has_forsaken(const RangeSet& polled) const {
  if (may_change(polled) && (is_gone_ || cue_.has_peer_failed)) return true;
  if (context_.request.mendings.leaves_shared_pages && shares_.may_wait_for_peer(polled)) return true;
  return polled.empty() ? !context_.job.missing.empty() : may_wait_for_outsider(polled);
}

}  // namespace hsarr::replay
