#include "replay/schedule/blame.h"

#include <fmt/core.h>

#include "hsa/status_name.h"

namespace hsarr::replay {

Message explain_gate(const Lanes& lanes, const ScheduledOperation& operation, int depth) {
  const ScheduledOperation& head =
      operation.queue == 0 ? operation : lanes.by_queue().at(operation.queue).parked.front();
  for (const Dependency& dependency : head.gate.dependencies) {
    const int64_t value = head.awaited_signal(dependency.signal)->value();
    if (dependency.met_by(value)) continue;
    Message message = fmt::format("{} waits for signal {:#x}, whose value is {}",
                                  &head == &operation ? "it" : "it is behind " + head.describe() + ", which",
                                  dependency.signal, value);
    message.add(explain_wait(lanes, dependency.signal, depth + 1));
    return message;
  }
  return "it never starts";
}

Message explain_wait(const Lanes& lanes, uint64_t signal, int depth) {
  constexpr int kMaxDepth = 4;
  for (const auto& [queue, lane] : lanes.by_queue()) {
    const auto found = std::ranges::find(lane.parked, signal, &ScheduledOperation::recorded_completion);
    if (found == lane.parked.end()) continue;
    if (depth == kMaxDepth) return "and so on, perhaps in a circle";
    return explain_gate(lanes, *found, depth).after(found->describe() + " would change it, but ");
  }
  return "no pending work can change it";
}

Stop stop_for(const GpuError& error, const Lanes& lanes, const TraceState& state) {
  const ScheduledOperation* culprit = nullptr;
  for (const auto& [queue, lane] : lanes.by_queue()) {
    const auto unfinished = std::ranges::find_if(lane.running, [](const ScheduledOperation& operation) {
      return !operation.done || operation.done->peek() > 0;
    });
    // The latest to start, since any before it were left running.
    if (unfinished != lane.running.end() && (!culprit || unfinished->turn > culprit->turn)) culprit = &*unfinished;
  }
  const std::string who = culprit ? culprit->describe() : "the runtime's own work";
  const bool is_trap = error.status == HSA_STATUS_ERROR_EXCEPTION;
  const FindingKind kind = error.is_memory_fault ? FindingKind::memory_fault
                           : is_trap             ? FindingKind::trap
                                                 : FindingKind::queue_error;
  std::string message = error.is_memory_fault ? fmt::format("{} faulted in the page at {:#x}, {}", who, error.address,
                                                            state.describe(error.address))
                        : is_trap             ? fmt::format("{} trapped", who)
                                  : fmt::format("{} stopped its queue with {}", who, status_name(error.status));
  Stop stop{Outcome::fault, culprit ? culprit->failure(kind, message) : Finding{kind, message}};
  if (culprit) stop.submitted = culprit->time;
  if (error.is_memory_fault) stop.failure.address = error.address;
  return stop;
}

}  // namespace hsarr::replay
