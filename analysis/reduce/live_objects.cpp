#include "analysis/reduce/live_objects.h"

#include <hsa/hsa.h>

#include <utility>

namespace hsarr::analysis {

LiveObjects::Pointer LiveObjects::apply(Event event) {
  const Pointer object = subject_of(event);
  if (object) attach(*object, event);
  return object;
}

void LiveObjects::attach(LiveObject& object, Event event) {
  builder_.start(event);
  append(object.events[events_++], builder_.encode());
}

LiveObjects::Pointer LiveObjects::subject_of(Event event) {
  using E = schema::Event;
  switch (event.which()) {
    case E::PROCESS:
    case E::NOTE:
      return process_;
    case E::START:
      return runtime_;
    case E::STOP:
      objects_.clear();
      memory_.clear();
      return std::exchange(runtime_, std::make_shared<LiveObject>(LiveObject{Kind::runtime}));
    case E::ALLOCATE: {
      const auto allocation = event.getAllocate();
      const bool mapped = allocation.getKind() == schema::Allocation::Kind::MAPPED;
      return place(Range::of(allocation.getAddress(), allocation.getSize()),
                   mapped ? runtime_ : create(Kind::buffer, allocation.getAddress()));
    }
    case E::FREE:
      return holder_of(event.getFree()) == runtime_ ? runtime_ : remove(Kind::buffer, event.getFree());
    case E::HOSTCALL_BUFFER:
      return holder_of(event.getHostcallBuffer());
    case E::CREATE_SIGNAL:
      return create(Kind::signal, event.getCreateSignal().getHandle());
    case E::DESTROY_SIGNAL:
      return remove(Kind::signal, event.getDestroySignal());
    case E::CREATE_QUEUE:
      return create(Kind::queue, event.getCreateQueue().getHandle());
    case E::DESTROY_QUEUE:
      return remove(Kind::queue, event.getDestroyQueue());
    case E::CREATE_EXECUTABLE:
      return create(Kind::executable, event.getCreateExecutable().getHandle());
    case E::DEFINE_VARIABLE:
      return find(Kind::executable, event.getDefineVariable().getExecutable());
    case E::LOAD_CODE: {
      const auto code = event.getLoadCode();
      return place(Range::of(code.getAddress(), code.getSize()), find(Kind::executable, code.getExecutable()));
    }
    case E::FREEZE_EXECUTABLE:
      return find(Kind::executable, event.getFreezeExecutable());
    case E::DESTROY_EXECUTABLE:
      return remove(Kind::executable, event.getDestroyExecutable());
    case E::NONE:
      return subject_of_call(event);
    default:
      return nullptr;
  }
}

LiveObjects::Pointer LiveObjects::subject_of_call(Event event) {
  const Function* function = function_of(event);
  if (!function) return nullptr;
  const auto call = event.getCall();
  const Arguments arguments = arguments_of(call);
  switch (function->action) {
    case Action::setting:
    case Action::tuning:
    case Action::allow_access:
      if (const auto queue = function->position_of("queue")) return find(Kind::queue, arguments[*queue]);
      if (const auto address = function->position_of("ptr")) return holder_of(arguments[*address]);
      return runtime_;
    case Action::vmem:
    case Action::vmem_import:
      return runtime_;
    case Action::image_create:
      if (call.getResult() != HSA_STATUS_SUCCESS) return nullptr;
      return create(Kind::image, value_at<uint64_t>(data_of(call, function->parameters.size() - 1)));
    case Action::image_destroy:
      return remove(Kind::image, arguments[1]);
    default:
      return nullptr;
  }
}

LiveObjects::Pointer LiveObjects::create(Kind kind, uint64_t handle) {
  return objects_[{kind, handle}] = std::make_shared<LiveObject>(LiveObject{kind});
}

LiveObjects::Pointer LiveObjects::remove(Kind kind, uint64_t handle) {
  const auto node = objects_.extract({kind, handle});
  return node ? node.mapped() : nullptr;
}

LiveObjects::Pointer LiveObjects::find(Kind kind, uint64_t handle) const {
  const auto found = objects_.find({kind, handle});
  return found == objects_.end() ? nullptr : found->second;
}

LiveObjects::Pointer LiveObjects::place(Range range, Pointer holder) {
  if (holder && !range.empty()) {
    memory_.erase(first_ending_after(memory_, range.begin), memory_.lower_bound(range.end));
    memory_.emplace(range.begin, Block{range, holder});
  }
  return holder;
}

LiveObjects::Pointer LiveObjects::holder_of(uint64_t address) const {
  const Block* block = find_containing(memory_, address);
  return block ? block->holder : nullptr;
}

std::vector<LiveObjects::Pointer> LiveObjects::holders_of(Range range) const {
  std::vector<Pointer> holders;
  if (range.empty()) return holders;
  for (auto next = first_ending_after(memory_, range.begin); next != memory_.end() && next->first < range.end; ++next) {
    holders.push_back(next->second.holder);
  }
  return holders;
}

std::map<uint64_t, ByteView> LiveObjects::all_events() const {
  std::map<uint64_t, ByteView> all;
  const auto add = [&](const Pointer& object) { all.insert(object->events.begin(), object->events.end()); };
  add(process_);
  add(runtime_);
  for (const auto& [key, object] : objects_) add(object);
  return all;
}

}  // namespace hsarr::analysis
