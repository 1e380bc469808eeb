#include "analysis/check/destroyed_handles.h"

#include <fmt/core.h>

namespace hsarr::analysis {

void DestroyedHandles::apply(Event event, uint64_t number) {
  using E = schema::Event;
  switch (event.which()) {
    case E::CREATE_SIGNAL:
      destroying_events_.erase({"signal", event.getCreateSignal().getHandle()});
      break;
    case E::DESTROY_SIGNAL:
      destroying_events_.emplace(std::pair("signal", event.getDestroySignal()), number);
      break;
    case E::CREATE_QUEUE:
      create_queue(event.getCreateQueue());
      break;
    case E::DESTROY_QUEUE:
      destroy_queue(event.getDestroyQueue(), number);
      break;
    case E::CREATE_EXECUTABLE:
      destroying_events_.erase({"executable", event.getCreateExecutable().getHandle()});
      break;
    case E::DESTROY_EXECUTABLE:
      destroying_events_.emplace(std::pair("executable", event.getDestroyExecutable()), number);
      break;
    case E::STOP:
      *this = {};
      break;
    default:
      break;
  }
}

void DestroyedHandles::create_queue(schema::Queue::Reader queue) {
  destroying_events_.erase({"queue", queue.getHandle()});
  if (queue.getAgent() == 0) return;  // A soft queue's doorbell is the program's own signal.
  destroying_events_.erase({"signal", queue.getDoorbell()});
  doorbells_by_queue_[queue.getHandle()] = queue.getDoorbell();
  queues_by_doorbell_[queue.getDoorbell()] = queue.getHandle();
}

void DestroyedHandles::destroy_queue(uint64_t queue, uint64_t number) {
  destroying_events_.emplace(std::pair("queue", queue), number);
  if (const auto doorbell = doorbells_by_queue_.extract(queue)) {
    queues_by_doorbell_.erase(doorbell.mapped());
    destroying_events_.emplace(std::pair("signal", doorbell.mapped()), number);
  }
}

std::string DestroyedHandles::describe(std::string_view type, uint64_t handle) const {
  const auto found = destroying_events_.find({type, handle});
  if (handle == 0 || found == destroying_events_.end()) return "";
  return fmt::format("the {} {:#x}, which event {} destroyed", type, handle, found->second);
}

std::vector<std::string> DestroyedHandles::misuses(schema::Call::Reader call) const {
  const Function* function = find_function(call.getFunction());
  // A return, or a count of repeats, can be logged well after the handle was given.
  if (!function || call.getPhase() == schema::Call::Phase::RETURNED || call.getRepeats() != 0) return {};

  std::vector<std::string> messages;
  const Arguments arguments = arguments_of(call);
  for (size_t i = 0; i < function->parameters.size(); ++i) {
    const Parameter& parameter = function->parameters[i];
    if (parameter.type->kind != ValueKind::handle || parameter.passing == Parameter::Passing::out) continue;
    for_each_word(parameter.has_data() ? data_of(call, i) : bytes_of(arguments[i]), 8, [&](uint64_t handle, size_t) {
      const std::string what = describe(parameter.type->name, handle);
      if (!what.empty()) messages.push_back(fmt::format("{} is given {}", function->name, what));
    });
  }
  return messages;
}

}  // namespace hsarr::analysis
