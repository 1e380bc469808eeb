#include "engine/job/conductor.h"

#include <sys/mman.h>

namespace hsarr::engine {

using replay::Cue;

Conductor::Conductor(size_t ranks) : host_files_(memfd_create("shared pages", MFD_CLOEXEC)), seats_(ranks) {}

Cue Conductor::yield(size_t rank, replay::Yield standing) {
  std::unique_lock lock(mutex_);
  Seat& seat = seats_.at(rank);
  seat.state = Seat::State::waiting;
  seat.standing = standing;
  seat.changes_seen = changes_ += standing.has_moved;
  pass_turn();
  seat.woken.wait(lock, [&] { return seat.state == Seat::State::playing; });
  return seat.cue;
}

void Conductor::leave(size_t rank, bool has_failed) {
  const std::scoped_lock lock(mutex_);
  seats_.at(rank).state = Seat::State::left;
  has_failed_ |= has_failed;
  ++changes_;
  pass_turn();
}

// Going round keeps two ranks that release each other from shutting out a third.
Conductor::Seat* Conductor::next_where(auto condition) {
  for (size_t step = 1; step <= seats_.size(); ++step) {
    Seat& seat = seats_[(last_ + step) % seats_.size()];
    if (seat.state == Seat::State::waiting && condition(seat)) return &seat;
  }
  return nullptr;
}

void Conductor::pass_turn() {
  if (std::ranges::count(seats_, Seat::State::playing, &Seat::state) != 0) return;
  if (Seat* stale =
          next_where([&](const Seat& seat) { return seat.standing.has_work && seat.changes_seen != changes_; }))
    return give(*stale, Cue::Kind::look_again);
  Seat* earliest = nullptr;
  for (Seat& seat : seats_) {
    if (seat.state != Seat::State::waiting || seat.standing.is_blocked) continue;
    if (!earliest || seat.standing.time < earliest->standing.time) earliest = &seat;
  }
  // A rank that has come to its end stays for as long as another may need it.
  Seat* blocked = next_where([](const Seat& seat) { return seat.standing.is_blocked; });
  if (earliest && (earliest->standing.time != replay::Yield::kEnd || !blocked)) return give(*earliest, Cue::Kind::go);
  if (blocked) give(*blocked, Cue::Kind::give_up);
}

void Conductor::give(Seat& seat, Cue::Kind kind) {
  seat.state = Seat::State::playing;
  seat.cue = {.kind = kind, .until = replay::Yield::kEnd, .has_peer_failed = has_failed_};
  for (const Seat& other : seats_) {
    if (other.state != Seat::State::waiting) continue;
    seat.cue.peers_have_work |= other.standing.has_work;
    if (!other.standing.is_blocked) seat.cue.until = std::min(seat.cue.until, other.standing.time);
  }
  last_ = &seat - seats_.data();
  seat.woken.notify_one();
}

void Conductor::offer(const replay::Offer& offer, File file) {
  const std::scoped_lock lock(mutex_);
  offers_[offer.object] = {offer, std::move(file)};
}

void Conductor::answer(replay::Take take, const replay::EngineEnd& taker) {
  const std::scoped_lock lock(mutex_);
  const auto& [offer, file] = offers_[take.object];
  replay::send_offer(taker, offer, file);
}

}  // namespace hsarr::engine
