#pragma once

// Can the running work go on by itself? A device that can tell is asked over a connection. Of any other nothing is
// known but how long the work has taken.

#include "base/motion.h"
#include "replay/runtime.h"

namespace hsarr::replay {

class Lookout {
 public:
  Lookout(std::optional<int> connection, Runtime& runtime) : connection_(connection), runtime_(runtime) {}

  // Call again and again while waiting; it does not block. Gives the time that the work has had since the last call:
  // the device's own if it is working, and never time for which this process stood still.
  Seconds look();
  // The same while the replay is inside a call to the runtime, and can release nothing.
  Seconds look_during_call(FunctionId function);

  // Something has changed that the work may be waiting for, so what was seen no longer holds.
  void stir();
  // Lets work that polls run for a while longer.
  void insist();
  // For when the runtime may be doing part of the work itself, so that a device at rest proves nothing.
  void distrust_rest() { answer_->motion = Motion::idle; }
  // Has the device note in its report where unfinished work stands.
  void request_description();

  Motion motion() const;
  bool only_polls() const { return motion() == Motion::polling && !answer_->stores; }
  RangeSet polled() const;  // Empty if it is not known.

 private:
  Seconds take_sightings();
  Seconds host_time();
  void order(Order::Kind kind);

  const std::optional<int> connection_;
  Runtime& runtime_;
  std::optional<Sighting> answer_;  // To a question that was asked after the last stir.
  uint64_t orders_ = 0;
  bool is_asking_ = false;
  bool holds_work_ = false;  // The device does, since its last answer.
  std::optional<Clock::time_point> quiet_since_;
  Clock::time_point last_look_;
};

}  // namespace hsarr::replay
