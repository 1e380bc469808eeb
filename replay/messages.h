#pragma once

// What the engine and a replayer say to each other. The replayer starts with Hello, and gets a Request. It answers that
// and each later command with Paused or Saved, or else with its Result, after which it exits. Any number of Piece,
// Difference and Headway may come before an answer. So may, in a job, a Yield, which gets a Cue; an Offer; and a Take,
// which gets an Offer.

#include <variant>

#include "base/connection.h"
#include "base/file.h"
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

// Now and then, if the request asks.
struct Headway {
  uint64_t finished = 0, dispatches = 0;
  double seconds = 0;  // Since the first finished.
};
HSARR_FIELDS(Headway, finished, dispatches, seconds);

// A rank's work is at rest, and it lets the others run.
struct Yield {
  static constexpr uint64_t kEnd = UINT64_MAX;

  uint64_t time = 0;        // Of its next event, on the job's clock.
  bool is_blocked = false;  // It cannot go on before its work does.
  bool has_work = false;    // Which a change to shared memory may release.
  bool has_moved = false;   // It may have made such a change.
};
HSARR_FIELDS(Yield, time, is_blocked, has_work, has_moved);

struct Cue {
  enum class Kind {
    look_again,  // Let the work see what has changed, and yield.
    go,          // Replay the events up to that time.
    give_up,     // No rank can go on.
  };
  Kind kind = Kind::go;
  uint64_t until = 0;
  bool peers_have_work = false;
  bool has_peer_failed = false;
};
HSARR_FIELDS(Cue, kind, until, peers_have_work, has_peer_failed);

// How another replayer gets at a shared object.
struct Offer {
  uint64_t object = 0;  // 0 in answer to a Take that comes too soon.
  std::array<uint32_t, 8> handle{};
  uint64_t size = 0;      // Of the block of VRAM that holds it.
  uint64_t lead = 0;      // The bytes of that block that come before it.
  bool has_file = false;  // A message with an open file follows.
};
HSARR_FIELDS(Offer, object, handle, size, lead, has_file);

struct Take {
  uint64_t object = 0;
};
HSARR_FIELDS(Take, object);

using Command = std::variant<Request, StepTo, Read, Save, Saved, Piece, Finish, Cue, Offer>;
using Answer = std::variant<Hello, Piece, Difference, Headway, Paused, Saved, Result, Yield, Offer, Take>;

using ReplayerEnd = Connection<Answer, Command>;
using EngineEnd = Connection<Command, Answer>;

inline void send_offer(const auto& end, Offer offer, const File& file) {
  offer.has_file = static_cast<bool>(file);
  end.send(offer);
  if (file) send_with_file(end.socket(), bytes_of(offer.object), file);
}

inline File receive_file_of(Offer offer, const auto& end) {
  return offer.has_file ? receive_with_file(end.socket(), room_of(offer.object)) : File();
}

}  // namespace hsarr::replay
