#pragma once

// Where a value lies, and how one instruction made it.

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
  Spot part(Range bytes) const {
    Spot smaller = *this;
    smaller.address = bytes.begin;
    smaller.size = bytes.size();
    if (value) smaller.value = field(*value, 8 * (bytes.begin - address), 8 * bytes.size());
    return smaller;
  }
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

}  // namespace hsarr::isa
