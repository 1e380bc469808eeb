// How the scheduler tells work that waits from work that is slow, and when it gives up on either.

#include <fmt/core.h>

#include "replay/schedule/scheduler.h"

namespace hsarr::replay {
namespace {

constexpr Seconds kLeastGrace{2};
constexpr double kSlowdown = 200;  // How much slower than the recording a replay may be before its patience ends.
constexpr unsigned kFruitlessPolls = 128;  // Reports of polling that nothing can end, before it counts as a hang.

}  // namespace

// Call before reap() and serve(), so that what they find voids what was seen here.
void Scheduler::look_at_work() {
  if (lanes_.running() != 0) {
    const Seconds taken = lookout_.look();
    lanes_.for_each_front([&](ScheduledOperation& operation) { operation.time_taken += taken; });
  }
  check_for_error();
}

// Whether all that runs needs the replay to go on, as far as can be told.
bool Scheduler::work_waits() {
  const Motion motion = lookout_.motion();
  if (motion == Motion::working || motion == Motion::idle) return false;
  bool waits = true;
  lanes_.for_each_front([&](const ScheduledOperation& operation) {
    if (motion != Motion::unknown) {
      waits &= !operation.copy;
      return;
    }
    const Seconds recorded = std::chrono::microseconds(playback_.time - std::min(playback_.time, operation.time));
    const Seconds grace = std::min(std::max(kLeastGrace, kSlowdown * recorded), Seconds(playback_.request.timeout) / 2);
    waits &= operation.time_taken >= grace || (!is_due(operation) && (operation.overtaken || has_company(operation)));
  });
  if (!waits && motion != Motion::unknown) lookout_.distrust_rest();
  return waits;
}

bool Scheduler::has_company(const ScheduledOperation& operation) {
  return operation.dispatch &&
         (company_.may_change({}) ||
          (playback_.survey.rank.gpus.size() > 1 && prospects_.meets_other_gpu(operation.number, operation.queue)));
}

// Work that polls may only be slow, so it gets some time before the other ranks may run ahead.
bool Scheduler::awaits_peers() {
  const bool may_be_slow =
      lanes_.running() != 0 && lookout_.motion() == Motion::polling && fruitless_polls_ < kFruitlessPolls;
  return !may_be_slow && company_.may_change(lanes_.running() != 0 ? lookout_.polled() : RangeSet()) &&
         company_.await();
}

// Work that polls may only be slow. It is taken to wait if the trace has something for it.
bool Scheduler::may_be_released() {
  if (lookout_.motion() != Motion::polling || company_.may_change(lookout_.polled())) return true;
  std::set<uint64_t> busy_queues;
  for (const auto& [queue, lane] : lanes_.by_queue()) {
    if (!lane.running.empty()) {
      busy_queues.insert(queue);
    } else if (!lane.parked.empty()) {
      return true;
    }
  }
  const RangeSet polled = lookout_.polled();
  bool may = false;
  lanes_.for_each_front(
      [&](const ScheduledOperation& front) { may = may || prospects_.may_release(front.number, polled, busy_queues); });
  return may;
}

// Kernels of two ranks that release each other for ever must run out of time.
void Scheduler::overtake() {
  lanes_.for_each_front([&](ScheduledOperation& operation) {
    operation.overtaken = true;
    if (!is_looking_again_) operation.time_taken = {};
  });
}

bool Scheduler::waits_for_host() const {
  return std::ranges::any_of(lookout_.polled().within(), [&](Range range) {
    const Buffer* buffer = playback_.state.buffer_at(range.begin);
    return buffer && buffer->executable == 0 && buffer->kind != schema::Allocation::Kind::DEVICE &&
           buffer->kind != schema::Allocation::Kind::SHARED;
  });
}

bool Scheduler::is_overdue() {
  bool overdue = true;
  lanes_.for_each_front(
      [&](const ScheduledOperation& front) { overdue &= front.time_taken >= Seconds(playback_.request.timeout); });
  return overdue;
}

// For a hang: a running operation that is due if there is one, else the oldest.
ScheduledOperation& Scheduler::blamed() {
  ScheduledOperation* blamed = oldest_running();
  lanes_.for_each_front([&](ScheduledOperation& front) {
    if (is_due(front) && !is_due(*blamed)) blamed = &front;
  });
  return *blamed;
}

Stop Scheduler::stuck() {
  lookout_.request_description();
  const ScheduledOperation& operation = blamed();
  return {Outcome::hang,
          operation.failure(
              FindingKind::hang,
              fmt::format("{} waits for something that never comes, {}", operation.describe(),
                          prospects_.finishes(operation.number) ? "though it finished in the recording"
                                                                : "and it did not finish in the recording either"))};
}

Stop Scheduler::timed_out() {
  const bool works = lookout_.motion() != Motion::unknown && lookout_.motion() != Motion::idle && fruitless_polls_ == 0;
  lookout_.request_description();
  const ScheduledOperation& operation = blamed();
  const std::string fact =
      fmt::format("{} did not finish within {} s", operation.describe(), playback_.request.timeout);
  if (!prospects_.finishes(operation.number)) {
    return {Outcome::hang, operation.failure(FindingKind::hang, fact + ", nor did it in the recording")};
  }
  // A replacement is not the kernel that was seen to finish.
  if (works && playback_.request.code_object.empty()) {
    return {
        Outcome::unsupported,
        operation.failure(FindingKind::too_slow, {fact + ", but it is still working, and it finished in the recording",
                                                  "raise --timeout, or use a faster device"})};
  }
  return {Outcome::hang, operation.failure(FindingKind::hang, {fact + ", though it did in the recording",
                                                               "if it is only slow, raise --timeout"})};
}

// For work that waits, where the replay has nothing to give it. A loop that polls may yet give up by itself.
void Scheduler::keep_waiting() {
  if (lookout_.motion() == Motion::stuck) throw stuck();
  if (lookout_.motion() == Motion::unknown && company_.has_forsaken({})) throw stuck();
  if (lookout_.motion() != Motion::polling) return;
  fruitless_polls_ = lookout_.only_polls() ? fruitless_polls_ + 1 : 0;
  if (fruitless_polls_ > kFruitlessPolls && company_.has_forsaken(lookout_.polled())) throw stuck();
  // A user who raises the timeout above the default means to wait.
  if (fruitless_polls_ > kFruitlessPolls && playback_.survey.was_interrupted() &&
      playback_.request.timeout <= Request().timeout && !prospects_.finishes(blamed().number)) {
    playback_.note(
        fmt::format("The waves only polled, and the trace has nothing left to release them, so the replay "
                    "stopped early. A --timeout above {} waits in full.",
                    Request().timeout));
    throw stuck();
  }
  lookout_.insist();
}

}  // namespace hsarr::replay
