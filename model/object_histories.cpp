#include "model/object_histories.h"

#include <utility>

namespace hsarr {

ObjectHistories::Pointer ObjectHistories::apply(Event event) {
  const Pointer object = subject_of(event);
  if (object) attach(*object, event);
  return object;
}

void ObjectHistories::attach(ObjectHistory& object, Event event) {
  builder_.start(event);
  append(object.events[events_++], builder_.encode());
}

ObjectHistories::Pointer ObjectHistories::subject_of(Event event) {
  const std::optional<LifeEvent> life = life_event_of(event);
  if (!life) return nullptr;
  const auto [stage, kind, handle] = *life;
  if (kind == Kind::buffer) return subject_among_buffers(event, *life);
  if (kind == Kind::process) return process_;
  if (kind == Kind::runtime) {
    if (stage != LifeEvent::Stage::ends) return runtime_;
    objects_.clear();
    memory_.clear();
    return std::exchange(runtime_, std::make_shared<ObjectHistory>(ObjectHistory{Kind::runtime}));
  }
  if (stage == LifeEvent::Stage::begins) return create(kind, handle);
  if (stage == LifeEvent::Stage::ends) return remove(kind, handle);
  if (!event.isLoadCode()) return find(kind, handle);
  return place(Range::of(event.getLoadCode().getAddress(), event.getLoadCode().getSize()), find(kind, handle));
}

// A mapping is made by the vmem calls, and so belongs to the runtime as they do.
ObjectHistories::Pointer ObjectHistories::subject_among_buffers(Event event, LifeEvent life) {
  if (life.stage == LifeEvent::Stage::is_set_up) return holder_of(life.handle);
  if (life.stage == LifeEvent::Stage::ends) {
    return holder_of(life.handle) == runtime_ ? runtime_ : remove(Kind::buffer, life.handle);
  }
  const bool mapped = event.getAllocate().getKind() == schema::Allocation::Kind::MAPPED;
  return place(Range::of(life.handle, event.getAllocate().getSize()),
               mapped ? runtime_ : create(Kind::buffer, life.handle));
}

ObjectHistories::Pointer ObjectHistories::create(Kind kind, uint64_t handle) {
  return objects_[{kind, handle}] = std::make_shared<ObjectHistory>(ObjectHistory{kind});
}

ObjectHistories::Pointer ObjectHistories::remove(Kind kind, uint64_t handle) {
  const auto node = objects_.extract({kind, handle});
  return node ? node.mapped() : nullptr;
}

ObjectHistories::Pointer ObjectHistories::find(Kind kind, uint64_t handle) const {
  const auto found = objects_.find({kind, handle});
  return found == objects_.end() ? nullptr : found->second;
}

ObjectHistories::Pointer ObjectHistories::place(Range range, Pointer holder) {
  if (holder && !range.empty()) {
    memory_.erase(first_ending_after(memory_, range.begin), memory_.lower_bound(range.end));
    memory_.emplace(range.begin, Block{range, holder});
  }
  return holder;
}

ObjectHistories::Pointer ObjectHistories::holder_of(uint64_t address) const {
  const Block* block = find_containing(memory_, address);
  return block ? block->holder : nullptr;
}

std::vector<ObjectHistories::Pointer> ObjectHistories::holders_of(Range range) const {
  std::vector<Pointer> holders;
  if (range.empty()) return holders;
  for (auto next = first_ending_after(memory_, range.begin); next != memory_.end() && next->first < range.end; ++next) {
    holders.push_back(next->second.holder);
  }
  return holders;
}

std::map<uint64_t, ByteView> ObjectHistories::all_events() const {
  std::map<uint64_t, ByteView> all;
  const auto add = [&](const Pointer& object) { all.insert(object->events.begin(), object->events.end()); };
  add(process_);
  add(runtime_);
  for (const auto& [key, object] : objects_) add(object);
  return all;
}

}  // namespace hsarr
