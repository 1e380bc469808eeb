#pragma once

// Tells a workgroup that waits from one that works. It goes by what the waves do, and never by the host's time.
//
// A workgroup is stuck if it returns to an earlier state while nothing is stored and no clock is read: that is proof.
// It polls if each of its waves keeps reading memory that stays the same, whatever else they do: that is only likely.

#include <unordered_map>

#include "emulator/isa/execute/gang.h"
#include "emulator/isa/execute/memory_view.h"

namespace hsarr::isa {

class WaitDetector {
 public:
  // The gang is about to read memory that others may change.
  void note_read(const Gang& gang, AddressRange range);
  // The gang has shown in another way that it waits for someone.
  void note_wait(const Gang& gang);
  // Waves that meet a polling one at a barrier wait for the same thing.
  void note_barrier(u64 now);
  void end_turn(Workgroup& workgroup, const Turn& turn);
  void forget_state() { cycle_ = {}; }

  bool is_stuck() const { return cycle_.is_closed; }
  u64 ticks_of_polling() const { return ticks_of_polling_; }  // Of the wave with the fewest; 0 if some wave works.
  void list_polled(std::vector<AddressRange>& ranges) const;
  bool sees_change(MemoryView& memory) const;  // In what it polls.

 private:
  struct Place {
    u64 size = 0;
    size_t contents = 0;  // A hash.
    bool is_polled = false;
  };
  struct Polls {
    u64 count = 0, first_tick = 0, last_tick = 0;

    void add(u64 now);
    bool go_on(u64 turn_start, u64 now) const;
  };
  // The state to come back to is chosen anew after ever more turns, as in Brent's search for a cycle.
  struct Cycle {
    std::optional<size_t> scalars, rest;  // Hashes. The rest is dear, so it is taken once the scalars have come back.
    unsigned turns = 0, most_turns = 4;
    bool is_closed = false;
  };

  void look_for_cycle(Workgroup& workgroup);

  std::unordered_map<u64, Place> places_;  // By address.
  std::array<Polls, 32> polls_;            // By wave.
  bool polled_since_barrier_ = false;
  u64 turn_start_ = 0;
  u64 ticks_of_polling_ = 0;
  Cycle cycle_;
};

}  // namespace hsarr::isa
