#include "capture/queues/work.h"

#include <utility>

#include "capture/hooks/safe_access.h"

namespace hsarr::capture {

void Work::add(WatchedOperation operation) {
  if (operation.completion != 0) {
    Completion& completion = completions_[operation.completion];
    if (completion.members.empty()) completion.value_if_none_finished = signal_value(operation.completion);
    const bool follows = completion.members.empty() ||
                         (operation.barrier_bit && completion.members.rbegin()->second.queue == operation.queue);
    if (!follows) completion.last_to_overtake = operation.number;
    completion.members.emplace_hint(completion.members.end(), operation.number,
                                    Member{operation.queue, operation.number, operation.barrier_bit});
  }
  Queue& queue = queues_[operation.queue];
  if (operation.barrier_bit) queue.last_barrier = operation.number;
  operation.last_barrier = queue.last_barrier;
  for (const Dependency& dependency : operation.gate.dependencies) ++awaited_[dependency.signal];
  ++size_;
  kernels_ += operation.is_kernel;
  if (!operation.destinations.empty()) deliveries_.insert(operation.number);
  WatchedOperation& added = queue.operations.emplace_back(std::move(operation));
  if (!is_open(added)) queue.gated.insert(added.number);
}

void Work::cancel(uint64_t copy) {
  for (const WatchedOperation& operation : finish_copy(copy).copies) {
    const auto completion = completions_.find(operation.completion);
    if (completion != completions_.end()) ++completion->second.value_if_none_finished;
  }
}

void Work::clear() {
  while (!queues_.empty()) finish_queue(queues_.begin()->first);
}

std::deque<WatchedOperation>::iterator Work::place_of(Queue& queue, uint64_t number) {
  return std::ranges::lower_bound(queue.operations, number, {}, &WatchedOperation::number);
}

WatchedOperation* Work::next_closed(Queue& queue, uint64_t after) {
  for (auto next = queue.gated.upper_bound(after); next != queue.gated.end();) {
    WatchedOperation& operation = *place_of(queue, *next++);
    if (!is_open(operation)) return &operation;
  }
  return nullptr;
}

bool Work::is_open(WatchedOperation& operation) {
  if (!operation.gate.is_open(signal_value)) return false;
  forget_gate(operation);
  return true;
}

void Work::forget_gate(WatchedOperation& operation) {
  if (!operation.gate.dependencies.empty()) queues_[operation.queue].gated.erase(operation.number);
  for (const Dependency& dependency : operation.gate.dependencies) {
    if (--awaited_[dependency.signal] == 0) awaited_.erase(dependency.signal);
  }
  operation.gate.dependencies.clear();
}

void Work::take(WatchedOperation& operation, Finished& finished) {
  if (const auto completion = completions_.find(operation.completion); completion != completions_.end()) {
    auto& members = completion->second.members;
    members.erase(operation.number);
    --completion->second.value_if_none_finished;
    if (members.empty()) completions_.erase(completion);
  }
  forget_gate(operation);
  if (!operation.destinations.empty()) deliveries_.erase(operation.number);
  --size_;
  if (operation.is_kernel) {
    --kernels_;
    ++kernels_finished_;
    ++finished.kernels;
    finished.first_kernel = std::min(finished.first_kernel, operation.number);
  }
  if (operation.queue == 0) finished.copies.push_back(std::move(operation));
}

// Takes the packets whose numbers are below `end`, and the run of `members` that follows them. Leaves the other
// members.
void Work::finish_front(Queue& queue, uint64_t end, std::span<const Member>& members, Finished& finished) {
  uint64_t last = 0;
  for (auto& operations = queue.operations; !operations.empty(); operations.pop_front()) {
    const bool is_member = !members.empty() && members.front().number == operations.front().number;
    if (!is_member && operations.front().number >= end) break;
    if (is_member) members = members.subspan(1);
    last = operations.front().number;
    take(operations.front(), finished);
  }
  if (last != 0) finished.through.push_back(last);
}

// The members are in the queue, in order. The gaps that they leave are closed in one pass.
void Work::finish_each(Queue& queue, std::span<const Member> members, Finished& finished) {
  if (members.empty()) return;
  auto& operations = queue.operations;
  std::vector<decltype(operations.begin())> places;
  places.reserve(members.size());
  for (const Member& member : members) places.push_back(place_of(queue, member.number));

  auto next = places.front() - places.front()->parts;
  auto kept_end = next;
  for (const auto& place : places) {
    const auto first = place - place->parts;
    kept_end = std::move(next, first, kept_end);
    for (next = first; next <= place; ++next) {
      finished.only.push_back(next->number);
      take(*next, finished);
    }
  }
  operations.erase(kept_end, next);
}

void Work::finish_one(uint64_t queue, uint64_t number, Finished& finished) {
  if (!std::ranges::binary_search(queues_[queue].operations, number, {}, &WatchedOperation::number)) return;
  finish_each(queues_[queue], std::array{Member{queue, number}}, finished);
}

// Operations may share a signal. A partial count says which finished only if they finish in order.
void Work::add_finished_members(uint64_t signal, const Completion& completion, std::vector<Member>& to) {
  const auto& members = completion.members;
  auto count = static_cast<int64_t>(static_cast<uint64_t>(completion.value_if_none_finished) -
                                    static_cast<uint64_t>(signal_value(signal)));
  if (std::cmp_less(count, members.size()) && completion.last_to_overtake > members.begin()->first) return;
  for (auto member = members.begin(); member != members.end() && count > 0; ++member, --count) {
    to.push_back(member->second);
  }
}

Finished Work::poll() {
  // A packet with the barrier bit leaves the ring only when all before it are complete.
  std::map<uint64_t, uint64_t> first_unfinished;
  for (const auto& [handle, queue] : queues_) {
    if (!queue.read_index || queue.operations.size() < 2) continue;
    const uint64_t read_index = __atomic_load_n(queue.read_index, __ATOMIC_ACQUIRE);
    const auto next = std::ranges::lower_bound(queue.operations, read_index, {}, &WatchedOperation::index);
    if (next != queue.operations.begin()) first_unfinished[handle] = std::prev(next)->last_barrier;
  }
  // Signals are read last, and so show whatever those packets waited for.
  std::vector<Member> members;
  for (size_t before = SIZE_MAX; before != members.size();) {
    before = members.size();
    members.clear();
    for (const auto& [signal, completion] : completions_) add_finished_members(signal, completion, members);
  }
  std::ranges::sort(members, {}, [](const Member& member) { return std::pair(member.queue, member.number); });

  Finished finished;
  for (auto& [handle, queue] : queues_) {
    std::span<const Member> own = std::ranges::equal_range(members, handle, {}, &Member::queue);
    const auto passed = first_unfinished.find(handle);
    uint64_t end = passed == first_unfinished.end() ? 0 : passed->second;
    for (const Member& member : own) end = std::max(end, member.barrier_bit ? member.number : 0);
    if (handle != 0) finish_front(queue, end, own, finished);
    finish_each(queue, own, finished);
  }
  return finished;
}

Finished Work::finish_copy(uint64_t number) {
  Finished finished;
  finish_one(0, number, finished);
  return finished;
}

Finished Work::finish_queue(uint64_t queue) {
  Finished finished;
  for (WatchedOperation& operation : queues_[queue].operations) take(operation, finished);
  queues_.erase(queue);
  return finished;
}

Finished Work::finish_signal(uint64_t signal) {
  Finished finished;
  while (completes_on(signal)) {
    const Member member = completions_[signal].members.begin()->second;
    finish_one(member.queue, member.number, finished);
  }
  if (waits_on(signal)) {
    for_each_held_back([&](WatchedOperation& operation) {
      if (std::ranges::count(operation.gate.dependencies, signal, &Dependency::signal) != 0) forget_gate(operation);
    });
  }
  // Nothing says that they ran, so they are neither reported nor checked.
  return {.kernels = finished.kernels, .first_kernel = finished.first_kernel};
}

void Work::signal_will_change(schema::SignalChange::Reader change) {
  if (const auto found = completions_.find(change.getSignal()); found != completions_.end()) {
    int64_t& value = found->second.value_if_none_finished;
    value = value_after(change, value);
  }
}

bool Work::is_unfinished(uint64_t queue, uint64_t number) const {
  const auto found = queues_.find(queue);
  return found != queues_.end() && !found->second.operations.empty() && found->second.operations[0].number <= number;
}

bool Work::kernel_may_be_running() {
  if (kernels_ == 0) return false;
  for (auto& [handle, queue] : queues_) {
    for (WatchedOperation& operation : queue.operations) {
      const bool open = is_open(operation);
      if (open && operation.is_kernel) return true;
      if (!open && handle != 0) break;
    }
  }
  return false;
}

bool Work::has_closed_copy() { return next_closed(queues_[0], 0) != nullptr; }

bool Work::will_be_seen_to_finish() {
  for (const auto& [handle, queue] : queues_) {
    for (auto last = queue.operations.rbegin(); last != queue.operations.rend(); ++last) {
      if (last->completion == 0) return false;
      if (last->barrier_bit) break;
      last += last->parts;
    }
  }
  return std::ranges::none_of(queues_, [&](const auto& entry) { return waits_for_host(entry.first); });
}

// Those that wait, directly or through others, for a signal that no submitted work changes.
std::unordered_set<uint64_t> Work::stalled_operations() {
  std::unordered_set<uint64_t> stalled;
  const auto hopeless = [&](const Dependency& dependency) {
    if (dependency.met_by(signal_value(dependency.signal))) return false;
    const auto found = completions_.find(dependency.signal);
    return found == completions_.end() || std::ranges::all_of(found->second.members, [&](const auto& member) {
             return stalled.contains(member.first);
           });
  };
  const auto is_shut = [&](const Gate& gate) {
    return !gate.dependencies.empty() && (gate.any ? std::ranges::all_of(gate.dependencies, hopeless)
                                                   : std::ranges::any_of(gate.dependencies, hopeless));
  };
  if (std::ranges::all_of(awaited_, [&](const auto& awaited) { return completes_on(awaited.first); })) return stalled;
  for (size_t before = SIZE_MAX; std::exchange(before, stalled.size()) != stalled.size();) {
    for (const auto& [handle, queue] : queues_) {
      bool held = false;
      for (const WatchedOperation& operation : queue.operations) {
        held = (held && handle != 0) || is_shut(operation.gate);
        if (held) stalled.insert(operation.number);
      }
    }
  }
  return stalled;
}

std::vector<const WatchedOperation*> Work::copies_under_way() {
  if (deliveries_.empty()) return {};
  const auto stalled = has_closed_copy() ? stalled_operations() : std::unordered_set<uint64_t>();
  std::vector<const WatchedOperation*> copies;
  for (const uint64_t number : deliveries_) {
    if (!stalled.contains(number)) copies.push_back(&*place_of(queues_[0], number));
  }
  return copies;
}

bool Work::waits_for_host(uint64_t queue) {
  Queue& own = queues_[queue];
  for (WatchedOperation* closed = next_closed(own, 0); closed; closed = next_closed(own, closed->number)) {
    const auto will_come = [&](const Dependency& dependency) {
      return dependency.met_by(signal_value(dependency.signal)) || completes_on(dependency.signal);
    };
    if (!std::ranges::all_of(closed->gate.dependencies, will_come)) return true;
  }
  return false;
}

}  // namespace hsarr::capture
