#include "replay/verify/host_hang.h"

#include <fmt/core.h>

#include "replay/schedule/blame.h"

namespace hsarr::replay {

std::string HostHang::describe(uint32_t thread) const {
  constexpr const char* kRelations[] = {"to equal", "to differ from", "to fall below", "to reach"};
  const OpenWaits::Wait& wait = waits_.by_thread().at(thread);
  const Dependency& first = wait.alternatives[0];
  return fmt::format("thread {} waits since event {} for signal {:#x} {} {}, and its value is {}", thread,
                     wait.first_event, first.signal, kRelations[first.condition % 4], first.value,
                     signals_.find(first.signal)->value());
}

std::vector<uint32_t> HostHang::unmet() const {
  const auto stays_unmet = [&](const Dependency& condition) {
    const auto signal = signals_.find(condition.signal);
    return signal && !listeners_.is_doorbell(condition.signal) && !condition.met_by(signal->value());
  };
  std::vector<uint32_t> threads;
  for (const auto& [thread, wait] : waits_.by_thread()) {
    if (!wait.alternatives.empty() && std::ranges::all_of(wait.alternatives, stays_unmet)) threads.push_back(thread);
  }
  return threads;
}

std::optional<std::string> HostHang::describe_first() const {
  const std::vector<uint32_t> threads = unmet();
  return threads.empty() ? std::nullopt : std::optional(describe(threads[0]));
}

std::optional<Finding> HostHang::find(const Survey& survey, const Lanes& lanes) const {
  const uint64_t end = survey.end_time;
  if (!survey.was_interrupted() || end - waits_.last_action_time() < kStuckMicroseconds) return std::nullopt;
  for (const uint32_t thread : unmet()) {
    const OpenWaits::Wait& wait = waits_.by_thread().at(thread);
    // A polling loop is logged again each time its count doubles.
    const bool to_the_end =
        wait.way == OpenWaits::Wait::Way::blocked || 4 * (wait.last_time - wait.first_time) >= end - wait.first_time;
    // A process whose end nobody saw may have exited as usual, leaving a background thread to its wait.
    if (!to_the_end || (survey.ending == schema::End::How::GONE && thread != 1)) continue;

    Finding failure{FindingKind::hang, describe(thread)};
    failure.message.add(explain_wait(lanes, wait.alternatives[0].signal));
    for (const auto& [queue, unrung] : waits_.unrung_by_queue()) {
      failure.message.add(fmt::format("queue {:#x} holds {} packets beyond its last doorbell, from index {}", queue,
                                      unrung.indices.size(), unrung.indices.begin));
    }
    failure.event = wait.first_event;
    return failure;
  }
  return std::nullopt;
}

}  // namespace hsarr::replay
