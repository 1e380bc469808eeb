#pragma once

// The events that made the objects alive at one point of a trace. A shorter trace opens with them.

#include <map>
#include <memory>
#include <vector>

#include "format/event.h"

namespace hsarr::analysis {

struct LiveObject {
  // `process` and `runtime` gather what belongs to nothing smaller, such as notes, settings and the vmem calls.
  // Whether those and images are in use cannot be told from a trace.
  enum class Kind { process, runtime, image, buffer, executable, queue, signal };

  Kind kind{};
  std::map<uint64_t, Bytes> events;  // Encoded, by number. Whoever writes them out may take them.
  bool written = false;
};

class LiveObjects {
 public:
  using Kind = LiveObject::Kind;
  using Pointer = std::shared_ptr<LiveObject>;

  // If the event creates, sets up or ends an object, it joins that object's events, and the object is returned.
  Pointer apply(Event event);
  void attach(LiveObject& object, Event event);

  Pointer find(Kind kind, uint64_t handle) const;

  // The buffers and executables that hold these addresses, or were the last to.
  std::vector<Pointer> holders_of(Range range) const;

  // Calls visit(event) for the events of all that is alive, in their order.
  template <typename Visit>
  void for_each_event(Visit visit) const {
    for (const auto& [number, encoded] : all_events()) visit(EventReader(encoded).event());
  }

 private:
  struct Block {
    Range range;
    Pointer holder;
  };

  Pointer subject_of(Event event);
  Pointer subject_of_call(Event event);
  Pointer create(Kind kind, uint64_t handle);
  Pointer remove(Kind kind, uint64_t handle);
  Pointer place(Range range, Pointer holder);
  Pointer holder_of(uint64_t address) const;
  std::map<uint64_t, ByteView> all_events() const;

  uint64_t events_ = 0;
  Pointer process_ = std::make_shared<LiveObject>(LiveObject{Kind::process});
  Pointer runtime_ = std::make_shared<LiveObject>(LiveObject{Kind::runtime});
  std::map<std::pair<Kind, uint64_t>, Pointer> objects_;
  std::map<uint64_t, Block> memory_;
  EventBuilder builder_;
};

}  // namespace hsarr::analysis
