#include "replay/open_waits.h"

#include <fmt/core.h>

namespace hsarr::replay {

void OpenWaits::wait(Event event, uint64_t number, std::vector<Dependency> conditions, bool blocked) {
  Wait& wait = waits_[event.getThread()];
  const bool continues = !wait.conditions.empty() && !conditions.empty() &&
                         wait.conditions[0].signal == conditions[0].signal &&
                         wait.conditions[0].value == conditions[0].value;
  wait = {std::move(conditions), continues ? wait.event : number, continues ? wait.first_time : event.getTime(),
          event.getTime(), blocked};
}

void OpenWaits::take(Event event, uint64_t number) {
  const Function* function = function_of(event);
  if (event.isUnrung()) {
    unrung_[event.getUnrung().getQueue()] = {event.getUnrung().getFirstIndex(), event.getUnrung().getCount()};
  } else if (event.isPacket()) {
    if (!unrung_.empty()) unrung_.erase(event.getPacket().getQueue());
  } else if (event.isWait()) {
    std::vector<Dependency> conditions;
    for (const auto one : event.getWait()) conditions.push_back({one.getSignal(), one.getCondition(), one.getValue()});
    wait(event, number, std::move(conditions), true);
  } else if (event.isObserve() && event.getObserve().getTimedOut()) {
    waits_[event.getThread()].blocked = false;
  } else if (event.isObserve() && function && function->action == Action::signal_load) {
    wait(event, number, {{event.getObserve().getSignal(), HSA_SIGNAL_CONDITION_NE, event.getObserve().getValue()}},
         false);
  } else if (event.isObserve() || (function && !is_poll(*function))) {
    waits_.erase(event.getThread());
    last_action_time_ = event.getTime();
  }
}

std::string OpenWaits::describe(uint32_t thread, const Wait& wait, const Signals& signals) {
  constexpr const char* kRelations[] = {"to equal", "to differ from", "to fall below", "to reach"};
  const Dependency& first = wait.conditions[0];
  return fmt::format("thread {} waits since event {} for signal {:#x} {} {}, and its value is {}", thread, wait.event,
                     first.signal, kRelations[first.condition % 4], first.value, signals.find(first.signal)->value());
}

std::vector<uint32_t> OpenWaits::unmet(const Signals& signals) const {
  std::vector<uint32_t> threads;
  for (const auto& [thread, wait] : waits_) {
    const auto stays_unmet = [&](const Dependency& condition) {
      const auto signal = signals.find(condition.signal);
      return signal && !hostcalls_.is_doorbell(condition.signal) && !condition.met_by(signal->value());
    };
    if (!wait.conditions.empty() && std::ranges::all_of(wait.conditions, stays_unmet)) threads.push_back(thread);
  }
  return threads;
}

std::string OpenWaits::describe_first(const Signals& signals) const {
  const std::vector<uint32_t> threads = unmet(signals);
  return threads.empty() ? "" : describe(threads[0], waits_.at(threads[0]), signals);
}

std::optional<Failure> OpenWaits::find_hang(const Survey& survey, const Signals& signals,
                                            const Scheduler& scheduler) const {
  const uint64_t end = survey.end_time;
  if (!survey.was_interrupted() || end - last_action_time_ < kStuckMicroseconds) return std::nullopt;
  for (const uint32_t thread : unmet(signals)) {
    const Wait& wait = waits_.at(thread);
    // A polling loop is logged again each time its count doubles.
    const bool to_the_end = wait.blocked || 4 * (wait.last_time - wait.first_time) >= end - wait.first_time;
    // A process whose end nobody saw may have exited as usual, leaving a background thread to its wait.
    if (!to_the_end || (survey.ending == schema::End::How::GONE && thread != 1)) continue;

    Failure failure{"hang", describe(thread, wait, signals) + "; " + scheduler.explain_wait(wait.conditions[0].signal)};
    for (const auto& [queue, unrung] : unrung_) {
      failure.message += fmt::format("; queue {:#x} holds {} packets beyond its last doorbell, from index {}", queue,
                                     unrung.count, unrung.first_index);
    }
    failure.event = wait.event;
    return failure;
  }
  return std::nullopt;
}

}  // namespace hsarr::replay
