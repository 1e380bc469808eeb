#include "model/open_waits.h"

#include "model/submission.h"

namespace hsarr {

void OpenWaits::apply(Event event) {
  follow_thread(event);
  follow_queue(event);
  ++events_;
}

void OpenWaits::follow_thread(Event event) {
  const Function* function = function_of(event);
  if (event.isWait()) {
    std::vector<Dependency> alternatives;
    for (const auto one : event.getWait())
      alternatives.push_back({one.getSignal(), one.getCondition(), one.getValue()});
    wait(event, std::move(alternatives), Wait::Way::blocked);
  } else if (event.isObserve() && event.getObserve().getTimedOut()) {
    if (const auto found = waits_.find(event.getThread()); found != waits_.end())
      found->second.way = Wait::Way::timed_out;
  } else if (event.isObserve() && function && function->action == Action::signal_load) {
    const auto seen = event.getObserve();
    wait(event, {{seen.getSignal(), HSA_SIGNAL_CONDITION_NE, seen.getValue()}}, Wait::Way::loading);
  } else if (event.isObserve() || (function && !is_poll(*function))) {
    waits_.erase(event.getThread());
    last_action_time_ = event.getTime();
  } else if (is_submission(event) || event.isChangeSignal()) {
    waits_.erase(event.getThread());
  }
}

void OpenWaits::wait(Event event, std::vector<Dependency> alternatives, Wait::Way way) {
  Wait& wait = waits_[event.getThread()];
  const bool continues = !wait.alternatives.empty() && !alternatives.empty() &&
                         wait.alternatives[0].signal == alternatives[0].signal &&
                         wait.alternatives[0].value == alternatives[0].value;
  wait = {.alternatives = std::move(alternatives),
          .way = way,
          .first_event = continues ? wait.first_event : events_,
          .last_event = events_,
          .first_time = continues ? wait.first_time : event.getTime(),
          .last_time = event.getTime()};
}

void OpenWaits::follow_queue(Event event) {
  if (event.isUnrung()) {
    const auto unrung = event.getUnrung();
    unrung_[unrung.getQueue()] = {events_, Range::of(unrung.getFirstIndex(), unrung.getCount())};
  } else if (const auto found = event.isPacket() ? unrung_.find(event.getPacket().getQueue()) : unrung_.end();
             found != unrung_.end()) {
    Range& indices = found->second.indices;
    indices.begin = std::max(indices.begin, event.getPacket().getIndex() + 1);
    if (indices.empty()) unrung_.erase(found);
  }
}

}  // namespace hsarr
