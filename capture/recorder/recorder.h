#pragma once

// One process's recorder: the lock on its Recording, and the little that needs none.
//
// There is one log and one lock. What lets work go (a packet, a copy, a signal change, a free) is logged before the
// runtime sees it, and what learns of work (a wait, a load, a creation) is logged before the program does. The order
// of the log then agrees with every order that the program could rely on. The lock is never held across a call that
// may wait for the program.

#include <mutex>

#include "capture/preload/preload.h"
#include "capture/recorder/recording.h"

namespace hsarr::capture {

class Recorder {
 public:
  explicit Recorder(const char* socket_path) : recording_(socket_path, alerts_) {}

  // Runs step(Recording&) under the lock, unless recording has failed. If it fails, recording ends and the program goes
  // on.
  template <typename Step>
  void record(Step step) {
    locked([&](Recording& recording) { recording.attempt([&] { step(recording); }); });
  }

  // For what must happen even after a failure, such as passing packets on.
  template <typename Step>
  auto locked(Step step) {
    const std::scoped_lock lock(mutex_);
    const Holding holding;
    return step(recording_);
  }
  static bool this_thread_holds_lock() { return hsarr_thread.holds_lock; }

  // The rest needs no lock.
  Alerts& alerts() { return alerts_; }
  std::mutex& checkpoint_turn() { return checkpoint_turn_; }  // Held while one dispatch runs alone.
  bool fold(const Call& call, Phase phase) { return recording_.log.fold(call, phase); }
  bool guard_covers(uint64_t address) { return recording_.memory.bar().covers(address); }
  bool guard_may_cover(Range range) { return recording_.memory.bar().may_cover(range); }
  bool has_managed_in(Range range) { return recording_.memory.allocations().has_managed_in(range); }
  void announce_exit(int status) { recording_.log.announce_exit(status); }
  void disconnect() { recording_.log.disconnect(); }  // In a forked child.

 private:
  struct Holding {
    Holding() { hsarr_thread.holds_lock = true; }
    ~Holding() { hsarr_thread.holds_lock = false; }
  };

  Alerts alerts_;
  std::mutex checkpoint_turn_;
  std::mutex mutex_;
  Recording recording_;
};

}  // namespace hsarr::capture
