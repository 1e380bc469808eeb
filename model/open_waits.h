#pragma once

// What each thread is waiting for at one point of a trace, and which packets wait for a doorbell.

#include <map>

#include "format/event.h"
#include "hsa/packet.h"

namespace hsarr {

class OpenWaits {
 public:
  // A thread whose wait has timed out is still waiting, until it does something else.
  struct Wait {
    enum class Way { blocked, timed_out, loading };  // The last is a loop of loads, which waits for any change.

    std::vector<Dependency> alternatives;
    Way way = Way::blocked;
    // Of the calls in a row that have waited for the same thing.
    uint64_t first_event = 0, last_event = 0;
    uint64_t first_time = 0, last_time = 0;
  };
  struct Unrung {
    uint64_t event = 0;
    Range indices;
  };

  void apply(Event event);  // Every event, in order.

  const std::map<uint32_t, Wait>& by_thread() const { return waits_; }
  const std::map<uint64_t, Unrung>& unrung_by_queue() const { return unrung_; }
  uint64_t last_action_time() const { return last_action_time_; }  // When a thread last did more than wait.

 private:
  void follow_thread(Event event);
  void follow_queue(Event event);
  void wait(Event event, std::vector<Dependency> alternatives, Wait::Way way);

  uint64_t events_ = 0;
  std::map<uint32_t, Wait> waits_;
  std::map<uint64_t, Unrung> unrung_;
  uint64_t last_action_time_ = 0;
};

}  // namespace hsarr
