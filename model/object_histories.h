#pragma once

// The events that made the objects alive at one point of a trace. A shorter trace opens with them.

#include <map>
#include <memory>
#include <vector>

#include "model/lifetimes.h"

namespace hsarr {

struct ObjectHistory {
  ObjectKind kind{};
  std::map<uint64_t, Bytes> events;  // Encoded, by number. Whoever writes them out may take them.
  bool written = false;
};

class ObjectHistories {
 public:
  using Kind = ObjectKind;
  using Pointer = std::shared_ptr<ObjectHistory>;

  // If the event creates, sets up or ends an object, it joins that object's events, and the object is returned.
  Pointer apply(Event event);
  void attach(ObjectHistory& object, Event event);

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
  Pointer subject_among_buffers(Event event, LifeEvent life);
  Pointer create(Kind kind, uint64_t handle);
  Pointer remove(Kind kind, uint64_t handle);
  Pointer place(Range range, Pointer holder);
  Pointer holder_of(uint64_t address) const;
  std::map<uint64_t, ByteView> all_events() const;

  uint64_t events_ = 0;
  Pointer process_ = std::make_shared<ObjectHistory>(ObjectHistory{Kind::process});
  Pointer runtime_ = std::make_shared<ObjectHistory>(ObjectHistory{Kind::runtime});
  std::map<std::pair<Kind, uint64_t>, Pointer> objects_;
  std::map<uint64_t, Block> memory_;
  EventBuilder builder_;
};

}  // namespace hsarr
