#pragma once

// A replay that can be stepped, saved and restored, on a GPU or on the emulator.
//
//   ReplaySession session({runner.device(), request});
//   session.step_to(40);
//   const std::optional<Snapshot> snapshot = session.save();
//   session.finish();  // It may end in a fault.
//   session.restore(*snapshot);

#include "engine/replay/replayer_process.h"
#include "engine/replay/spool.h"

namespace hsarr::engine {

// All that a replay has told, since it started or was restored.
struct ReplayOutput {
  replay::Result result;
  std::vector<emulator::Record> records;  // A real GPU has none.
  Differences differences;                // If the request asks for them.
  File memory;                            // The request's `wanted_memory`, one range after another.
  analysis::AccessLog accesses;           // If the setup asks for it.
};

// It lives in the engine, so it outlasts the replayer that saved it.
struct Snapshot {
  struct StoredPiece {
    replay::Piece piece;  // Without its bytes.
    Range place;
  };

  replay::Saved saved;
  std::vector<StoredPiece> pieces;
  Spool bytes;
};

// For the thread that made it, with which its replayer ends. All of this throws Error if the trace is unreadable.
class ReplaySession {
 public:
  explicit ReplaySession(ReplaySetup setup, const Snapshot* from = nullptr);

  // Whether it has run to its end, or a failure has stopped it. Only finish() and restore() then do anything.
  bool has_ended() const { return result_.has_value(); }
  const replay::Position& position() const { return position_; }

  // Pauses before the first operation whose number is this one or a later one, with all run that can run by then.
  void step_to(uint64_t operation);
  std::optional<Bytes> read(Range range);

  // If work is in flight, it first goes on to the next operation before which none is. Nothing if the end comes first.
  std::optional<Snapshot> save();
  // In a new replayer, since a GPU runs nothing more for a process that has faulted.
  void restore(const Snapshot& snapshot);

  ReplayOutput finish();

 private:
  using PieceTaker = std::function<void(replay::Piece&)>;

  void start();
  std::optional<replay::Saved> ask(const replay::Command& command, const PieceTaker& take = {});
  std::optional<replay::Saved> await(const PieceTaker& take = {});

  const ReplaySetup setup_;
  std::optional<ReplayerProcess> process_;
  replay::Position position_;
  std::optional<replay::Result> result_;
  std::optional<Differences> differences_;
};

// From start to end: one trace, or the ranks of a job, in order.
std::vector<ReplayOutput> replay_together(std::vector<ReplaySetup> setups);

}  // namespace hsarr::engine
