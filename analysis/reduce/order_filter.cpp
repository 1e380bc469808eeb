#include "analysis/reduce/order_filter.h"

namespace hsarr::analysis {
namespace {

bool has_reached(const std::map<uint64_t, uint64_t>& clock, uint64_t queue, uint64_t operation) {
  const auto found = clock.find(queue);
  return found != clock.end() && found->second >= operation;
}

}  // namespace

bool OrderFilter::admit(const Submission& submission, bool kept) {
  const auto& [operation, queue, completion, gate, has_barrier_bit] = submission;
  Clock of_copy;
  Clock& before = queue != 0 ? queues_[queue] : of_copy;

  // An operation whose gate is closed stays, since it delays the kept work behind it.
  bool needed = kept || !is_open(gate);
  for (const Dependency& dependency : gate.dependencies) needed |= pinned_.contains(dependency.signal);
  if (needed) before[queue != 0 ? queue : operation] = operation;
  for (const Dependency& dependency : gate.dependencies) {
    const Clock& awaited = signals_[dependency.signal].completes;
    needed |= is_unseen(awaited);
    merge(before, awaited);
  }
  needed |= completion != 0 && (is_unseen(before) || matters(completion));
  if (!needed) return false;

  for (const Dependency& dependency : gate.dependencies) merge(signals_[dependency.signal].holds_up, before);
  const bool in_order = has_barrier_bit || queue == 0;
  if (completion != 0) merge(signals_[completion].completes, in_order ? before : Clock{{operation, operation}});
  return true;
}

bool OrderFilter::admit(schema::Observation::Reader observation) {
  if (!matters(observation.getSignal())) return false;
  const SignalModel* signal = model_.signal(observation.getSignal());
  const Clock& completes = signals_[observation.getSignal()].completes;
  // The final value leaves out work that cannot start yet.
  const bool held_up = std::ranges::any_of(completes, [&](const auto& last) { return model_.is_waiting(last.second); });
  if (signal && !held_up && observation.getValue() == signal->final_value()) merge(seen_, completes);
  return true;
}

bool OrderFilter::matters(uint64_t signal) const {
  const auto found = signals_.find(signal);
  return pinned_.contains(signal) ||
         (found != signals_.end() && (is_unseen(found->second.completes) || is_unseen(found->second.holds_up)));
}

bool OrderFilter::is_busy(uint64_t queue) const {
  const auto found = queues_.find(queue);
  return found != queues_.end() && is_unseen(found->second);
}

void OrderFilter::forget(uint64_t signal) {
  signals_.erase(signal);
  pinned_.erase(signal);
}

bool OrderFilter::is_unseen(const Clock& clock) const {
  return std::ranges::any_of(clock, [&](const auto& last) { return !has_reached(seen_, last.first, last.second); });
}

void OrderFilter::merge(Clock& into, const Clock& from) const {
  for (const auto& [queue, operation] : from) into[queue] = std::max(into[queue], operation);
  if (&into == &seen_) return;
  std::erase_if(into, [&](const auto& last) { return has_reached(seen_, last.first, last.second); });
}

bool OrderFilter::is_open(const Gate& gate) const {
  return gate.is_open([&](uint64_t handle) {
    const SignalModel* signal = model_.signal(handle);
    return signal ? signal->final_value() : 0;
  });
}

}  // namespace hsarr::analysis
