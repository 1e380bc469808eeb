#include "replay/schedule/operation.h"

#include <fmt/core.h>

#include "hsa/kernel_names.h"

namespace hsarr::replay {

Signal* ScheduledOperation::awaited_signal(uint64_t recorded) const {
  const auto found = std::ranges::find(awaited, recorded, &decltype(awaited)::value_type::first);
  return found == awaited.end() ? nullptr : found->second.get();
}

bool ScheduledOperation::gate_is_open() const {
  return gate.is_open([&](uint64_t signal) { return awaited_signal(signal)->value(); });
}

std::string ScheduledOperation::describe() const {
  if (dispatch) return fmt::format("dispatch {} ({})", *dispatch, shown_name(*kernel));
  return fmt::format("the {} of event {}", copy ? "copy" : fmt::format("{} packet", packet.kind_name()), event);
}

Finding ScheduledOperation::failure(FindingKind kind, Message message) const {
  return {kind, std::move(message), dispatch, kernel ? *kernel : "", std::nullopt, event, number};
}

}  // namespace hsarr::replay
