#include "replay/lookout.h"

namespace hsarr::replay {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeBeforeAsking = 300us;  // Most work is over sooner. This decides when to ask, never the answer.
constexpr Seconds kLongestStep = 200ms;    // A longer gap between two looks was not spent waiting.

}  // namespace

Seconds Lookout::host_time() {
  const auto now = Clock::now();
  const Seconds gap = now - std::exchange(last_look_, now);
  return gap > kLongestStep ? Seconds() : gap;
}

void Lookout::order(Order::Kind kind) {
  send_message(*connection_, Order{kind, ++orders_}, Blocking::yes);
  is_asking_ = kind != Order::Kind::go_on && kind != Order::Kind::run_freely;
  holds_work_ = false;
}

Seconds Lookout::take_sightings() {
  Seconds worked{};
  for (Sighting sighting; receive_message(*connection_, sighting, Blocking::no);) {
    worked += Seconds(sighting.seconds);
    // Some runtimes lose a fault now and then.
    if (sighting.faulted_page) runtime_.report_fault(*sighting.faulted_page);
    if (sighting.order == 0 || sighting.order != orders_) continue;
    holds_work_ = true;
    if (std::exchange(is_asking_, false)) answer_ = sighting;
    quiet_since_.reset();
  }
  return worked;
}

Seconds Lookout::look() {
  const Seconds waited = host_time();
  if (!connection_) return waited;
  const bool was_idle = motion() == Motion::idle;
  const Seconds worked = take_sightings();
  if (worked > Seconds() && is_asking_) answer_.reset();  // An idle device has found work.
  if (!quiet_since_) quiet_since_ = last_look_;
  if (!is_asking_ && (!answer_ || answer_->motion == Motion::idle)) {
    if (last_look_ - *quiet_since_ >= kTimeBeforeAsking) {
      order(Order::Kind::report);
    } else if (holds_work_ && !answer_) {
      order(Order::Kind::go_on);
    }
  }
  return was_idle ? waited : worked;
}

Seconds Lookout::look_during_call(FunctionId function) {
  const Seconds waited = host_time();
  if (!connection_) return waited;
  // A tool that takes checkpoints waits for the kernel inside the doorbell's call.
  if (function == hsa_signal_store_screlease) {
    stir();
    order(Order::Kind::run_freely);
  }
  const Seconds worked = take_sightings();
  return worked > Seconds() ? worked : waited;
}

void Lookout::stir() {
  answer_.reset();
  is_asking_ = false;
  quiet_since_.reset();
}

void Lookout::insist() {
  stir();
  order(Order::Kind::insist);
}

void Lookout::request_description() {
  if (!connection_) return;
  order(Order::Kind::describe);
  for (Sighting sighting; receive_message(*connection_, sighting, Blocking::yes) && sighting.order != orders_;) {
  }
}

Motion Lookout::motion() const { return !connection_ ? Motion::unknown : answer_ ? answer_->motion : Motion::working; }

RangeSet Lookout::polled() const {
  RangeSet ranges;
  if (!answer_) return ranges;
  for (const auto [address, size] : std::span(answer_->polled).first(answer_->polled_count)) {
    ranges.add(Range::of(address, size));
  }
  return ranges;
}

}  // namespace hsarr::replay
