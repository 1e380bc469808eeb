#include "replay/runtime/device_lookout.h"

#include <thread>

namespace hsarr::replay {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeBeforeAsking = 300us;  // Most work is over sooner. This decides when to ask, never the answer.
constexpr Seconds kLongestStep = 200ms;    // A longer gap between two looks was not spent waiting.

}  // namespace

Seconds DeviceLookout::host_time() {
  const auto now = Clock::now();
  const Seconds gap = now - std::exchange(last_look_, now);
  return gap > kLongestStep ? Seconds() : gap;
}

void DeviceLookout::order(Order::Kind kind) {
  connection_->send({kind, ++orders_});
  is_asking_ = kind != Order::Kind::go_on && kind != Order::Kind::run_freely;
  holds_work_ = false;
}

Seconds DeviceLookout::take_sightings() {
  Seconds worked{};
  while (const std::optional<Sighting> received = connection_->receive(Blocking::no)) {
    const Sighting& sighting = *received;
    worked += Seconds(sighting.seconds);
    has_moved_ |= sighting.has_moved;
    // Some runtimes lose a fault now and then.
    if (sighting.faulted_page) runtime_.report_fault(*sighting.faulted_page);
    if (sighting.order == 0 || sighting.order != orders_) continue;
    holds_work_ = true;
    if (std::exchange(is_asking_, false)) answer_ = sighting;
    quiet_since_.reset();
  }
  return worked;
}

Seconds DeviceLookout::look() {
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

Seconds DeviceLookout::look_during_call(FunctionId function) {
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

// Spins at first, since most operations take microseconds.
void DeviceLookout::pause(unsigned earlier) {
  if (earlier == 0) first_pause_ = Clock::now();
  const Seconds waited = Clock::now() - first_pause_;
  waited < 300us ? std::this_thread::yield() : std::this_thread::sleep_for(std::min<Seconds>(waited / 16, 1ms));
}

void DeviceLookout::stir() {
  answer_.reset();
  is_asking_ = false;
  quiet_since_.reset();
}

void DeviceLookout::insist() {
  stir();
  order(Order::Kind::insist);
}

void DeviceLookout::request_description() {
  if (!connection_) return;
  order(Order::Kind::describe);
  while (const std::optional<Sighting> sighting = connection_->receive()) {
    if (sighting->order == orders_) return;
  }
}

Motion DeviceLookout::motion() const {
  return !connection_ ? Motion::unknown : answer_ ? answer_->motion : Motion::working;
}

RangeSet DeviceLookout::polled() const {
  RangeSet ranges;
  if (!answer_) return ranges;
  for (const auto [address, size] : std::span(answer_->polled).first(answer_->polled_count)) {
    ranges.add(Range::of(address, size));
  }
  return ranges;
}

}  // namespace hsarr::replay
