#pragma once

// Which instruction of a dispatch made a value, and from what.

#include "emulator/playback/making.h"

namespace hsarr::isa {

// What a register held when its wave started.
enum class Initial : u8 { thread_id, workgroup_id, launch_data, nothing };

class Lineage {
 public:
  explicit Lineage(Player& player);
  ~Lineage();

  Cursor cursor_at(Moment moment);

  // Moves back to the end of the latest turn that may have written the spot, unless it is in it. Nothing if none did.
  std::optional<Cursor> rewind(const Spot& spot, Cursor before);
  // Looks only in the cursor's turn.
  std::optional<Making> last_making(const Spot& spot, Cursor before);

  Initial initial(const Spot& in_register) const;
  std::optional<u64> preloaded_from(const Spot& in_register) const;  // The address of that argument.

  // A thread's access at some moment, whose inputs are the registers that give its address.
  std::optional<Making> addressing(Moment moment, u32 thread);
  // A wave's last load that passes the caches by, or else its last of any kind, in this turn.
  std::optional<Making> last_poll(u64 turn, u32 wave);

  u64 effort() const;  // Grows with the time that all this has taken, by about one for each instruction of a wave.

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hsarr::isa
