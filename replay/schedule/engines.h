#pragma once

#include "replay/memory/rebuilt_memory.h"
#include "replay/runtime/signals.h"
#include "replay/schedule/operation.h"

namespace hsarr::replay {

// Hands operations to the runtime: packets to queues, and copies to the copy calls.
class Engines {
 public:
  Engines(Context& context, RebuiltMemory& memory, Signals& signals)
      : context_(context), memory_(memory), signals_(signals) {}

  void create_queue(schema::Queue::Reader queue);
  void destroy_queue(uint64_t recorded);
  std::vector<uint64_t> queues() const;
  Live agent_of(uint64_t queue) const { return queue_of(queue).agent; }
  size_t capacity(uint64_t queue) const;  // How many packets may be in it at once.

  // Starts an operation, with `packet` in place of its own. Leaves `done` null if it has already finished.
  void start_packet(ScheduledOperation& operation, Packet packet);
  void start_copy(ScheduledOperation& operation);

  double seconds_taken(const ScheduledOperation& dispatch);

 private:
  struct Queue {
    hsa_queue_t* queue;
    Live agent;  // None for a soft queue.
  };

  const Queue& queue_of(uint64_t recorded) const;
  void tune_queue(hsa_queue_t* queue, schema::Queue::Reader recorded);
  void resolve_pointers(ScheduledOperation& operation);
  void exchange(Range first, Range second);
  void fill(schema::Copy::Reader copy);
  void start_async(ScheduledOperation& operation, schema::Copy::Reader copy);
  std::array<Live, 2> ends_of(ScheduledOperation& operation, schema::Copy::Reader copy);
  Live agent_for(schema::Copy::Side::Reader side);

  Context& context_;
  Runtime& runtime_ = context_.runtime;
  RebuiltMemory& memory_;
  Signals& signals_;
  std::map<uint64_t, Queue> queues_;
};

}  // namespace hsarr::replay
