#include "model/lifetimes.h"

#include <hsa/hsa.h>

namespace hsarr {
namespace {

std::optional<LifeEvent> life_event_of(const Function& function, schema::Call::Reader call) {
  using enum LifeEvent::Stage;
  switch (function.action) {
    case Action::setting:
    case Action::tuning:
    case Action::allow_access:
      if (const auto queue = function.position_of("queue")) {
        return LifeEvent{is_set_up, ObjectKind::queue, arguments_of(call)[*queue]};
      }
      if (const auto address = function.position_of("ptr")) {
        return LifeEvent{is_set_up, ObjectKind::buffer, arguments_of(call)[*address]};
      }
      [[fallthrough]];
    case Action::vmem:
    case Action::vmem_import:
      return LifeEvent{is_set_up, ObjectKind::runtime};
    case Action::image_create:
      if (call.getResult() != HSA_STATUS_SUCCESS) return std::nullopt;
      return LifeEvent{begins, ObjectKind::image, value_at<uint64_t>(data_of(call, function.parameters.size() - 1))};
    case Action::image_destroy:
      return LifeEvent{ends, ObjectKind::image, arguments_of(call)[1]};
    default:
      return std::nullopt;
  }
}

LifeEvent life_event_of(schema::Sharing::Reader sharing) {
  using Kind = schema::Sharing::Kind;
  if (sharing.getKind() == Kind::VMEM) return {LifeEvent::Stage::is_set_up, ObjectKind::runtime};
  return {LifeEvent::Stage::is_set_up, sharing.getKind() == Kind::SIGNAL ? ObjectKind::signal : ObjectKind::buffer,
          sharing.getLocal()};
}

}  // namespace

std::optional<LifeEvent> life_event_of(Event event) {
  using E = schema::Event;
  using enum LifeEvent::Stage;
  using enum ObjectKind;
  // clang-format off
  switch (event.which()) {
    case E::PROCESS: case E::NOTE: return LifeEvent{is_set_up, process};
    case E::START: return LifeEvent{is_set_up, runtime};
    case E::STOP: return LifeEvent{ends, runtime};

    case E::ALLOCATE: return LifeEvent{begins, buffer, event.getAllocate().getAddress()};
    case E::HOSTCALL_BUFFER: return LifeEvent{is_set_up, buffer, event.getHostcallBuffer()};
    case E::SHARING: return life_event_of(event.getSharing());
    case E::FREE: return LifeEvent{ends, buffer, event.getFree()};

    case E::CREATE_SIGNAL: return LifeEvent{begins, signal, event.getCreateSignal().getHandle()};
    case E::DESTROY_SIGNAL: return LifeEvent{ends, signal, event.getDestroySignal()};
    case E::CREATE_QUEUE: return LifeEvent{begins, queue, event.getCreateQueue().getHandle()};
    case E::DESTROY_QUEUE: return LifeEvent{ends, queue, event.getDestroyQueue()};

    case E::CREATE_EXECUTABLE: return LifeEvent{begins, executable, event.getCreateExecutable().getHandle()};
    case E::DEFINE_VARIABLE: return LifeEvent{is_set_up, executable, event.getDefineVariable().getExecutable()};
    case E::LOAD_CODE: return LifeEvent{is_set_up, executable, event.getLoadCode().getExecutable()};
    case E::FREEZE_EXECUTABLE: return LifeEvent{is_set_up, executable, event.getFreezeExecutable()};
    case E::DESTROY_EXECUTABLE: return LifeEvent{ends, executable, event.getDestroyExecutable()};
    default: break;
  }
  // clang-format on
  const Function* function = event.isNone() ? function_of(event) : nullptr;
  return function ? life_event_of(*function, event.getCall()) : std::nullopt;
}

}  // namespace hsarr
