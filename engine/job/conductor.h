#pragma once

// Decides whose turn it is among the replayers of a job; see replay/job/peers.h. Each has a thread of the engine's.

#include <condition_variable>
#include <mutex>

#include "replay/messages.h"

namespace hsarr::engine {

class Conductor {
 public:
  explicit Conductor(size_t ranks);

  replay::Cue yield(size_t rank, replay::Yield standing);  // Waits for its next turn.
  void leave(size_t rank, bool has_failed);

  void offer(const replay::Offer& offer, File file);
  void answer(replay::Take take, const replay::EngineEnd& taker);

  const File& host_files() const { return host_files_; }

 private:
  struct Seat {
    enum class State { playing, waiting, left };
    State state = State::playing;
    replay::Yield standing;
    replay::Cue cue;
    uint64_t changes_seen = 0;
    std::condition_variable woken;
  };

  void pass_turn();
  Seat* next_where(auto condition);
  void give(Seat& seat, replay::Cue::Kind kind);

  const File host_files_;
  std::mutex mutex_;
  std::vector<Seat> seats_;
  size_t last_ = 0;
  uint64_t changes_ = 0;
  bool has_failed_ = false;
  std::map<uint64_t, std::pair<replay::Offer, File>> offers_;
};

}  // namespace hsarr::engine
