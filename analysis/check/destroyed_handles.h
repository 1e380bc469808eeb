#pragma once

// Finds uses of signals, queues and executables that are gone.

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "format/event.h"

namespace hsarr::analysis {

class DestroyedHandles {
 public:
  void apply(Event event, uint64_t number);

  // "the signal 0x..., which event 12 destroyed", or empty. `type` is a name from format/value_types.h.
  std::string describe(std::string_view type, uint64_t handle) const;

  // A message for each destroyed handle that a call is given.
  std::vector<std::string> misuses(schema::Call::Reader call) const;

  bool is_doorbell(uint64_t signal) const { return queues_by_doorbell_.contains(signal); }

 private:
  void create_queue(schema::Queue::Reader queue);
  void destroy_queue(uint64_t queue, uint64_t number);

  std::map<std::pair<std::string_view, uint64_t>, uint64_t> destroying_events_;  // By type and handle.
  std::unordered_map<uint64_t, uint64_t> doorbells_by_queue_;
  std::unordered_map<uint64_t, uint64_t> queues_by_doorbell_;
};

}  // namespace hsarr::analysis
