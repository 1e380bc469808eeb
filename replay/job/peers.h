#pragma once

// Taking turns with the other ranks of a job.
//
// One rank at a time replays, in the order of the recording's clock, which has every order that the ranks' messages
// made. Whenever one has changed something, the waiting work of the others looks again before any rank goes on. So
// kernels that wait for each other all get as far as they can, and on the emulator always in the same order.

#include "replay/job/shares.h"
#include "replay/messages.h"
#include "replay/runtime/context.h"
#include "replay/schedule/scheduler.h"

namespace hsarr::replay {

class Peers final : public Company {
 public:
  Peers(Context& context, const Shares& shares, const ReplayerEnd& engine)
      : context_(context), shares_(shares), engine_(engine) {}

  void await_turn_for(Event event, Scheduler& scheduler);
  void await_end(Scheduler& scheduler);  // After the last event: until no rank can need this one's memory or work.
  void note_change() { has_moved_ = true; }

  void offer(const Offer& offer, const File& file = {}) { send_offer(engine_, offer, file); }
  std::pair<Offer, File> take(uint64_t object);  // Throws Stop if its owner does not get so far.

  bool may_wait_for_outsider(const RangeSet& polled) const;

  bool may_change(const RangeSet& polled) const override;
  void let_look() override;
  bool await() override;
  bool has_forsaken(const RangeSet& polled) const override;

 private:
  bool is_seen_by_peers(Event event) const;
  void await_turn(uint64_t time, Scheduler& scheduler);
  void yield(Yield standing);
  Command receive();

  Context& context_;
  const Shares& shares_;
  const ReplayerEnd& engine_;
  Cue cue_{Cue::Kind::look_again};
  uint64_t time_ = 0;  // Of the last turn that it asked for.
  bool has_moved_ = false;
  bool is_gone_ = false;  // The recorded process was killed here.
};

}  // namespace hsarr::replay
