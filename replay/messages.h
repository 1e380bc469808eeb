#pragma once

// What the engine and a replayer say to each other. The replayer starts with Hello, and gets a Request. It answers that
// and each later command with Paused or Saved, or else with its Result, after which it exits. Any number of Piece and
// Difference may come before an answer.

#include <variant>

#include "base/connection.h"
#include "replay/request.h"

namespace hsarr::replay {

// Where a replay stands: before this event.
struct Position {
  uint64_t event = 0;
  uint64_t operation = 0;   // The one that the event submits, or 0.
  uint64_t dispatches = 0;  // Before it.

  bool operator==(const Position&) const = default;
};
HSARR_FIELDS(Position, event, operation, dispatches);

// Replays what comes before the first operation whose number is this one or a later one.
struct StepTo {
  uint64_t operation = 0;
};
HSARR_FIELDS(StepTo, operation);

// Sends the pieces of a range.
struct Read {
  Range range;
};
HSARR_FIELDS(Read, range);

// Goes on to the next place where nothing is in flight. Sends the pieces of all memory there, and then Saved.
struct Save {
  void serialize(auto&) {}
};

// All of a replay's state but the contents of memory. As a command, it takes a replayer that has just started there,
// and the pieces follow.
struct Saved {
  Position position;
  std::string state;
};
HSARR_FIELDS(Saved, position, state);

// Replays the rest.
struct Finish {
  void serialize(auto&) {}
};

// Up to 1 MiB of memory. As a command, it is written.
struct Piece {
  Range range;
  Bytes bytes;            // Empty for zeros.
  bool is_plain = false;  // Host memory that no allocation holds, though one may have the same address.
};
HSARR_FIELDS(Piece, range, bytes, is_plain);

// What a replay computed for a check that failed.
struct Difference {
  uint64_t event = 0;
  Bytes actual;
};
HSARR_FIELDS(Difference, event, actual);

struct Paused {
  Position position;
};
HSARR_FIELDS(Paused, position);

using Command = std::variant<Request, StepTo, Read, Save, Saved, Piece, Finish>;
using Answer = std::variant<Hello, Piece, Difference, Paused, Saved, Result>;

using ReplayerEnd = Connection<Answer, Command>;
using EngineEnd = Connection<Command, Answer>;

}  // namespace hsarr::replay
