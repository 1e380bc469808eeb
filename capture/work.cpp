#include "capture/work.h"

#include <utility>

#include "capture/runtime.h"

namespace hsarr::capture {

void Work::add(Operation operation) {
  if (operation.completion != 0) {
    Completion& completion = completions_[operation.completion];
    if (completion.members.empty()) completion.value_if_none_finished = signal_value(operation.completion);
    completion.members.push_back({operation.queue, operation.number, operation.barrier_bit});
  }
  for (const Dependency& dependency : operation.gate.dependencies) ++awaited_[dependency.signal];
  ++size_;
  kernels_ += operation.is_kernel;
  is_open(queues_[operation.queue].operations.emplace_back(std::move(operation)));
}

void Work::cancel(uint64_t copy) {
  for (const Operation& operation : finish_copy(copy).copies) {
    const auto completion = completions_.find(operation.completion);
    if (completion != completions_.end()) ++completion->second.value_if_none_finished;
  }
}

void Work::clear() {
  while (!queues_.empty()) finish_queue(queues_.begin()->first);
}

bool Work::is_open(Operation& operation) {
  if (!operation.gate.is_open(signal_value)) return false;
  forget_gate(operation);
  return true;
}

void Work::forget_gate(Operation& operation) {
  for (const Dependency& dependency : operation.gate.dependencies) {
    if (--awaited_[dependency.signal] == 0) awaited_.erase(dependency.signal);
  }
  operation.gate.dependencies.clear();
}

void Work::take(Operation& operation, Finished& finished) {
  if (const auto completion = completions_.find(operation.completion); completion != completions_.end()) {
    auto& members = completion->second.members;
    members.erase(std::ranges::find(members, operation.number, &Member::number));
    --completion->second.value_if_none_finished;
    if (members.empty()) completions_.erase(completion);
  }
  forget_gate(operation);
  --size_;
  if (operation.is_kernel) {
    --kernels_;
    ++kernels_finished_;
    ++finished.kernels;
    finished.first_kernel = std::min(finished.first_kernel, operation.number);
  }
  if (operation.queue == 0) finished.copies.push_back(std::move(operation));
}

void Work::finish(uint64_t queue, uint64_t number, bool with_earlier, Finished& finished) {
  auto& operations = queues_[queue].operations;
  const auto last = std::ranges::lower_bound(operations, number, {}, &Operation::number);
  if (last == operations.end() || last->number != number) return;
  const auto first = with_earlier ? operations.begin() : last - last->parts;
  for (auto part = last - last->parts; part != last; ++part) finished.only.push_back(part->number);
  std::for_each(first, last + 1, [&](Operation& operation) { take(operation, finished); });
  operations.erase(first, last + 1);
  (with_earlier ? finished.through : finished.only).push_back(number);
}

// Operations may share a signal. A partial count says which finished only if they finish in order.
std::vector<Work::Member> Work::finished_members(uint64_t signal, const Completion& completion) const {
  const auto& members = completion.members;
  const auto count = static_cast<int64_t>(static_cast<uint64_t>(completion.value_if_none_finished) -
                                          static_cast<uint64_t>(signal_value(signal)));
  if (count <= 0) return {};
  if (static_cast<size_t>(count) >= members.size()) return {members.begin(), members.end()};
  const auto in_order = [&](const Member& member) { return member.barrier_bit && member.queue == members[0].queue; };
  if (!std::all_of(members.begin() + 1, members.end(), in_order)) return {};
  return {members.begin(), members.begin() + count};
}

Finished Work::poll() {
  Finished finished;
  // A packet with the barrier bit leaves the ring only when all before it are complete.
  std::vector<std::pair<uint64_t, uint64_t>> passed;
  for (const auto& [handle, queue] : queues_) {
    if (!queue.read_index || queue.operations.size() < 2) continue;
    const uint64_t read_index = __atomic_load_n(queue.read_index, __ATOMIC_ACQUIRE);
    auto next = std::ranges::lower_bound(queue.operations, read_index, {}, &Operation::index);
    while (next != queue.operations.begin() && !(--next)->barrier_bit) continue;
    if (next != queue.operations.begin()) passed.emplace_back(handle, std::prev(next)->number);
  }
  // Signals are read last, and so show whatever those packets waited for.
  std::vector<Member> members;
  for (size_t before = SIZE_MAX; before != members.size();) {
    before = members.size();
    members.clear();
    for (const auto& [signal, completion] : completions_) {
      for (const Member& member : finished_members(signal, completion)) members.push_back(member);
    }
  }
  std::ranges::sort(members, std::greater(), &Member::number);
  for (const Member& member : members) finish(member.queue, member.number, member.barrier_bit, finished);
  for (const auto& [queue, number] : passed) finish(queue, number, true, finished);
  return finished;
}

Finished Work::finish_copy(uint64_t number) {
  Finished finished;
  finish(0, number, false, finished);
  return finished;
}

Finished Work::finish_queue(uint64_t queue) {
  Finished finished;
  for (Operation& operation : queues_[queue].operations) take(operation, finished);
  queues_.erase(queue);
  return finished;
}

Finished Work::finish_signal(uint64_t signal) {
  Finished finished;
  while (completes_on(signal)) {
    const Member member = completions_[signal].members.front();
    finish(member.queue, member.number, false, finished);
  }
  if (waits_on(signal)) {
    for_each_held_back([&](Operation& operation) {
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
    for (Operation& operation : queue.operations) {
      const bool open = is_open(operation);
      if (open && operation.is_kernel) return true;
      if (!open && handle != 0) break;
    }
  }
  return false;
}

bool Work::has_closed_copy() {
  return !std::ranges::all_of(queues_[0].operations, [&](Operation& copy) { return is_open(copy); });
}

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
    return found == completions_.end() || std::ranges::all_of(found->second.members, [&](const Member& member) {
             return stalled.contains(member.number);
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
      for (const Operation& operation : queue.operations) {
        held = (held && handle != 0) || is_shut(operation.gate);
        if (held) stalled.insert(operation.number);
      }
    }
  }
  return stalled;
}

std::vector<const Operation*> Work::copies_under_way() {
  const auto stalled = has_closed_copy() ? stalled_operations() : std::unordered_set<uint64_t>();
  std::vector<const Operation*> copies;
  for (const Operation& copy : queues_[0].operations) {
    if (!stalled.contains(copy.number)) copies.push_back(&copy);
  }
  return copies;
}

bool Work::waits_for_host(uint64_t queue) {
  for (Operation& operation : queues_[queue].operations) {
    if (is_open(operation)) continue;
    const auto will_come = [&](const Dependency& dependency) {
      return dependency.met_by(signal_value(dependency.signal)) || completes_on(dependency.signal);
    };
    if (!std::ranges::all_of(operation.gate.dependencies, will_come)) return true;
  }
  return false;
}

}  // namespace hsarr::capture
