#pragma once

// Which instruction of a dispatch made a value, and from what.

#include "emulator/playback/player.h"

namespace hsarr::isa {

// Before one wave's part in a step.
struct Cursor {
  u64 turn = 0;
  size_t entry = 0;
  auto operator<=>(const Cursor&) const = default;
};

// A register of one thread, or up to four bytes of memory.
struct Spot {
  Space space = Space::global;
  u64 address = 0;  // Or the register's index.
  u8 size = 4;
  u64 workgroup = 0;
  u32 thread = 0;  // Whose value it is.

  bool is_vector = false;
  u8 lane = 0;    // Where it is kept. A scalar may wait in any lane of a vector register.
  u8 halves = 3;  // A bit for each that is meant.

  std::optional<u32> value;  // Of memory, if it is known.
  // An atomic there read it. That comes lane by lane, so the lanes before `lane` may have written it.
  std::optional<Cursor> read_by_atomic;

  Range range() const { return Range::of(address, size); }
  Spot part(Range bytes) const;
};

struct Making {
  enum class Kind : u8 {
    moved,
    computed,
    loaded,
    stored,
    updated,  // By an atomic.
  };
  struct Input {
    Spot spot;
    double share = 1;        // Of a sum.
    Type type = Type::none;  // If the instruction computes with it.
    Bytes value;             // Of an atomic's operand.
  };

  Kind kind = Kind::moved;
  Cursor cursor;
  u64 workgroup = 0;
  Place place;
  Bytes value;
  std::optional<double> real;  // The same, if the instruction made a float.
  Type type = Type::none;      // Of that float.
  Space space = Space::registers;
  u64 address = 0;
  std::vector<Input> inputs;
  std::vector<Spot> rest;  // What it did not write of the spot.

  // From where one of those is to be sought.
  Cursor end_for(const Spot& spot) const { return {cursor.turn, cursor.entry + (spot.read_by_atomic == cursor)}; }
};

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
