#pragma once

// A workgroup's turn to run. Turns may overlap in time, on several threads, but the dispatch behaves as if they came
// one after the other: before an access whose order matters, a turn waits until all earlier ones are over.

#include <atomic>
#include <optional>
#include <span>

#include "emulator/isa/launch.h"
#include "emulator/isa/numbers.h"

namespace hsarr::isa {

// In ticks. Fixed, so that the order in which things happen does not depend on the host.
constexpr u64 kSliceLength = 2'000;
constexpr u64 kTurnLength = 20'000;

// Whether and why the dispatch has stopped. Only a turn that has waited for the earlier ones may change it.
struct Halt {
  std::atomic<bool> stopped = false;
  Stop stop;
};

// Thrown by a turn that finds the dispatch stopped by an earlier one.
struct Abandoned {};

class WaitDetector;

class Turn {
 public:
  // `earlier` says of each earlier turn whether it is over.
  Turn(std::span<const std::atomic<bool>> earlier, Halt& halt) : earlier_(earlier), halt_(halt) {}

  void wait_for_earlier_turns() {
    if (!has_waited_) wait();
  }
  bool has_waited() const { return has_waited_; }

  Halt& halt() {
    wait_for_earlier_turns();
    return halt_;
  }

  // Reading the same places again and again, and changing nothing, is how a wave waits for someone else.
  void note_poll(u64 address);
  void note_change() {
    idle_polls_ = 0;
    has_stored_ = true;
  }
  void start_slice() { idle_polls_ = 0; }
  bool has_stored() const { return has_stored_; }
  unsigned idle_polls() const { return idle_polls_; }

  // Whether the workgroup may be waiting for a time. One that sleeps between looks at memory waits for something else.
  bool keeps_time() const { return has_read_clock_ || (has_slept_ && !has_waited_); }
  void note_clock_reading() { has_read_clock_ = true; }
  bool has_read_clock() const { return has_read_clock_; }
  void note_sleep() { has_slept_ = true; }

  WaitDetector* wait_detector = nullptr;  // Null unless the dispatch looks for rest.

 private:
  void wait();

  std::span<const std::atomic<bool>> earlier_;
  Halt& halt_;
  bool has_waited_ = false, has_read_clock_ = false, has_slept_ = false, has_stored_ = false;
  std::array<u64, 8> polled_{};
  unsigned new_polls_ = 0;
  unsigned idle_polls_ = 0;
};

}  // namespace hsarr::isa
