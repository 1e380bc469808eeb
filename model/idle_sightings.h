#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "format/trace_reader.h"

namespace hsarr {

// The `observe` events that order nothing, by number.
//
// A signal handler may tell the program what it saw, in ways that no trace shows, so its sighting counts as order. The
// exception is the handler that HIP sets on a recorded event, only to note the time: asked about that event, HIP looks
// at the signal itself. So a run of a handler is idle if the program is HIP's, the handler reads the time of its own
// signal and makes no move, and the program looks at that signal too, but only later. One that had looked before was
// waiting for the news, as in a loop around hipStreamQuery.
class IdleSightings {
 public:
  explicit IdleSightings(TraceReader& trace) : trace_(trace) {}

  void apply(Event event);
  const std::unordered_set<uint64_t>& found() const { return idle_; }  // Complete only after the last event.

 private:
  struct HandlerRun {
    std::vector<uint64_t> sightings;
    bool read_time = false;
    bool looked_at_later = false;
  };

  bool holds_hips_kernels(schema::Code::Reader code);
  void begin_handler(Event event);
  void follow_handler(Event event, uint64_t signal);
  void follow_program(Event event);
  void judge(HandlerRun& run);
  void forget(uint64_t signal);

  TraceReader& trace_;
  uint64_t number_ = 0;
  bool is_hip_ = false;
  std::unordered_map<uint32_t, uint64_t> handled_by_thread_;  // The signal of each thread's latest handler.
  std::unordered_map<uint64_t, HandlerRun> runs_;             // Those that may be idle, by signal.
  std::unordered_set<uint64_t> asked_about_;                  // By the program, since it last set them.
  std::unordered_set<uint64_t> idle_;
};

std::unordered_set<uint64_t> idle_sightings(TraceReader& trace);

}  // namespace hsarr
