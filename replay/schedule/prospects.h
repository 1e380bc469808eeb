#pragma once

// What the rest of the trace holds for work that has not finished. Few replays ask, so the trace is read for it only
// at the first question.

#include <set>

#include "replay/runtime/playback.h"

namespace hsarr::replay {

class Prospects {
 public:
  explicit Prospects(Playback& playback) : playback_(playback) {}

  bool finishes(uint64_t operation);

  // Whether a step between here and the operation's recorded end could change what it polls: a store there, or a kernel
  // on a queue that is not busy. If `polled` is empty, any store could.
  bool may_release(uint64_t operation, const RangeSet& polled, const std::set<uint64_t>& busy_queues);

  // Whether another GPU is given a packet between here and the operation's recorded end.
  bool meets_other_gpu(uint64_t operation, uint64_t queue);

 private:
  struct Step {
    enum class Kind : uint8_t { store, late_store, signal, copy, packet };
    uint64_t event;
    Kind kind;  // A store is late if it may have been made before the `finished` event that it follows.
    Range stored{};
    uint64_t queue = 0, agent = 0;
  };

  void read_trace();

  Playback& playback_;
  bool has_read_ = false;
  std::vector<Step> steps_;
  std::unordered_map<uint64_t, uint64_t> ends_;  // The event of each operation's `finished`.
  std::pair<uint64_t, uint64_t> last_release_;   // An operation, and the event that was found for it.
  std::pair<uint64_t, bool> last_meeting_;
};

}  // namespace hsarr::replay
