#pragma once

// A device that can tell whether its work goes on is asked over a connection. Of any other nothing is known but how
// long the work has taken.

#include "replay/runtime/lookout.h"
#include "replay/runtime/runtime.h"

namespace hsarr::replay {

class DeviceLookout final : public Lookout {
 public:
  DeviceLookout(std::optional<int> socket, Runtime& runtime) : connection_(socket), runtime_(runtime) {}

  Seconds look() override;
  // The same while the replay is inside a call to the runtime, and can release nothing.
  Seconds look_during_call(FunctionId function);
  void pause(unsigned earlier) override;

  void stir() override;
  void insist() override;
  void distrust_rest() override { answer_->motion = Motion::idle; }
  void request_description() override;

  Motion motion() const override;
  bool only_polls() const override { return motion() == Motion::polling && !answer_->stores; }
  RangeSet polled() const override;
  bool take_movement() { return std::exchange(has_moved_, false); }  // Whether work was seen to change memory.

 private:
  Seconds take_sightings();
  Seconds host_time();
  void order(Order::Kind kind);

  const std::optional<AskerEnd> connection_;
  Runtime& runtime_;
  std::optional<Sighting> answer_;  // To a question that was asked after the last stir.
  uint64_t orders_ = 0;
  bool is_asking_ = false;
  bool has_moved_ = false;
  bool holds_work_ = false;  // The device does, since its last answer.
  std::optional<Clock::time_point> quiet_since_;
  Clock::time_point last_look_, first_pause_;
};

}  // namespace hsarr::replay
