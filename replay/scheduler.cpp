#include "replay/scheduler.h"

#include <fmt/core.h>

#include <thread>

#include "format/idle_sightings.h"

namespace hsarr::replay {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kLeastGrace = 2s;
constexpr double kSlowdown = 200;  // How much slower than the recording a replay may be before its patience ends.
constexpr unsigned kFruitlessPolls = 128;  // Reports of polling that nothing can end, before it counts as a hang.
constexpr size_t kMaxParkedAtRandom = 4096;
constexpr size_t kReorderWindow = 64;
constexpr uint64_t kKernargAlignment = 16;

// Spins at first, since most operations take microseconds.
void pause_after(Seconds waited) {
  if (waited < 300us) return std::this_thread::yield();
  std::this_thread::sleep_for(std::min<Seconds>(waited / 16, 1ms));
}

}  // namespace

Scheduler::Scheduler(Context& context, Engines& engines, Signals& signals, Listener& listener)
    : context_(context), engines_(engines), signals_(signals), listener_(listener), random_(context.request.seed) {
  if (context.request.schedule == Schedule::random) idle_sightings_ = idle_sightings(context.trace);
}

void Scheduler::count_signals(const Operation& operation, int change) {
  const auto count = [&](const Signal* signal) {
    if ((signal_users_[signal] += change) == 0) signal_users_.erase(signal);
  };
  if (operation.completion) count(operation.completion.get());
  for (const auto& [recorded, signal] : operation.awaited) count(signal.get());
}

void Scheduler::add(Operation operation) {
  const Schedule schedule = context_.request.schedule;
  if (may_have_due_) run(schedule == Schedule::random ? Goal::shown : Goal::due);
  if (running_ + parked_ == 0) kernargs_ = {};
  kernargs_.add(operation.kernargs.widened(kKernargAlignment));
  progress_.submit(operation.number, operation.queue);
  count_signals(operation, 1);
  if (schedule == Schedule::serial && can_follow(operation)) return start(std::move(operation));

  lanes_[operation.queue].parked.push_back(std::move(operation));
  ++parked_;
  if (schedule == Schedule::concurrent) {
    run(Goal::due);
  } else if (schedule == Schedule::serial || parked_ > kMaxParkedAtRandom) {
    run(Goal::all);
  }
}

// Packets of one queue may go into its ring together: the barrier bit then keeps them one at a time.
bool Scheduler::can_follow(const Operation& operation) {
  if (parked_ != 0 || operation.copy || !operation.gate.dependencies.empty() || listener_.wants_alone(operation)) {
    return false;
  }
  if (running_ == 0) return true;
  if (last_wants_alone_ || !operation.packet.has_barrier_bit() || lanes_[operation.queue].running.size() != running_) {
    return false;
  }
  const size_t capacity = engines_.capacity(operation.queue);
  if (running_ < capacity) return true;
  for (const auto began = Clock::now(); running_ > capacity / 2; pause_after(Clock::now() - began)) {
    look_at_work();
    reap();
    if (!listener_.serve() || work_waits() || (running_ != 0 && is_overdue())) break;
  }
  return running_ < capacity;
}

void Scheduler::recorded_finish(schema::Finished::Reader finished) {
  progress_.finish(finished);
  may_have_due_ = true;
}

// Some work must yet bring the signal to that value. If no operation completes it, any kernel may write to it.
void Scheduler::recorded_observation(schema::Observation::Reader observation) {
  if (context_.request.schedule != Schedule::random || idle_sightings_.contains(context_.state.events())) return;
  const std::shared_ptr<Signal> signal = signals_.find(observation.getSignal());
  if (!signal || signal->value() == observation.getValue()) return;
  std::vector<Operation*> others, completing;
  for (auto& [queue, lane] : lanes_) {
    for (auto* operations : {&lane.running, &lane.parked}) {
      for (Operation& operation : *operations)
        (operation.completion == signal ? completing : others).push_back(&operation);
    }
  }
  for (Operation* operation : completing.empty() ? others : completing) operation->shows_its_end = true;
}

void Scheduler::abandon(uint64_t queue) {
  if (!lanes_.contains(queue)) return;
  run(Goal::all);
  Lane& lane = lanes_[queue];
  parked_ -= lane.parked.size();
  running_ -= lane.running.size();
  for (auto* operations : {&lane.parked, &lane.running}) {
    for (Operation& operation : *operations) {
      count_signals(operation, -1);
      if (operation.done) abandoned_.push_back(std::move(operation.done));
    }
  }
  lanes_.erase(queue);
  progress_.finish_queue(queue);
}

std::optional<Scheduler::Choice> Scheduler::choose() {
  if (parked_ == 0) return std::nullopt;
  const Schedule schedule = context_.request.schedule;
  std::vector<Choice> ready;
  for (auto& [queue, lane] : lanes_) {
    for (size_t i = 0; i < lane.parked.size(); ++i) {
      const Operation& operation = lane.parked[i];
      if (queue == 0) {
        if (operation.gate_is_open()) ready.push_back({&lane, i});
        if (!ready.empty() && schedule != Schedule::random) break;
        continue;
      }
      // The gate of a barrier is read when the GPU gets to it, so it waits here for what is before it.
      // So does one whose writes must be told from theirs.
      const bool waits_in_ring =
          schedule == Schedule::concurrent && operation.gate.dependencies.empty() && !listener_.wants_alone(operation);
      const bool held = operation.packet.has_barrier_bit() && (i != 0 || (!lane.running.empty() && !waits_in_ring));
      if (held || lane.running.size() >= engines_.capacity(queue) || !operation.gate_is_open()) break;
      ready.push_back({&lane, i});
      if (schedule != Schedule::random || operation.packet.is_barrier() || operation.packet.has_barrier_bit() ||
          i == kReorderWindow) {
        break;
      }
    }
  }
  if (ready.empty()) return std::nullopt;
  if (schedule == Schedule::random) return ready[random_() % ready.size()];
  return std::ranges::min(ready, {}, [](Choice choice) { return choice.lane->parked[choice.index].number; });
}

void Scheduler::start(Operation parked) {
  Lane& lane = lanes_[parked.queue];
  Operation& operation = lane.running.emplace_back(std::move(parked));
  ++running_;
  operation.turn = ++turns_;
  note_host_step(operation.event);
  last_wants_alone_ = listener_.wants_alone(operation);
  try {
    operation.copy ? engines_.start_copy(operation) : engines_.start_packet(operation, listener_.packet_for(operation));
  } catch (Stop& stop) {
    stop.failure = operation.failure(stop.failure.kind, stop.failure.message);
    throw;
  }
}

bool Scheduler::reap() {
  const size_t before = running_;
  for (auto& [queue, lane] : lanes_) {
    for (auto next = lane.running.begin(); next != lane.running.end();) {
      if (!next->done || next->done->value() <= 0) {
        Operation operation = std::move(*next);
        next = lane.running.erase(next);
        --running_;
        if (queue != 0 && !lane.running.empty()) lane.running.front().turn = ++turns_;
        retire(operation);
      } else if (++next != lane.running.end() && queue != 0 && next->packet.has_barrier_bit()) {
        break;
      }
    }
  }
  return running_ != before;
}

void Scheduler::note_host_step(uint64_t event) {
  last_step_ = std::max(last_step_, event);
  context_.lookout.stir();
}

void Scheduler::poll() {
  check_for_error();
  reap();
}

void Scheduler::retire(Operation& operation) {
  context_.lookout.stir();
  if (operation.overtaken && context_.request.passes_waits)
    context_.result.waits.push_back({operation.event, last_step_});
  listener_.finished(operation);
  if (operation.completion) operation.completion->decrement();
  count_signals(operation, -1);
  if (operation.done) signals_.give_back(std::move(operation.done));
}

const Operation* Scheduler::first_due(Goal goal) const {
  const auto counts = [&](const Operation& operation) {
    return (goal != Goal::shown || operation.shows_its_end) && is_due(operation);
  };
  for (const auto& [queue, lane] : lanes_) {
    for (const auto* operations : {&lane.running, &lane.parked}) {
      const auto found = std::ranges::find_if(*operations, counts);
      if (found != operations->end()) return &*found;
    }
  }
  return nullptr;
}

// The running operations that wait for no other in their queue.
template <typename Visit>
void Scheduler::for_each_front(Visit visit) {
  for (auto& [queue, lane] : lanes_) {
    for (Operation& operation : lane.running) {
      visit(operation);
      if (queue != 0) break;
    }
  }
}

// Call before reap() and serve(), so that what they find voids what was seen here.
void Scheduler::look_at_work() {
  if (running_ != 0) {
    const Seconds taken = context_.lookout.look();
    for_each_front([&](Operation& operation) { operation.time_taken += taken; });
  }
  check_for_error();
}

// Whether all that runs needs the replay to go on, as far as can be told.
bool Scheduler::work_waits() {
  const Motion motion = context_.lookout.motion();
  if (motion == Motion::working || motion == Motion::idle) return false;
  bool waits = true;
  for_each_front([&](const Operation& operation) {
    if (motion != Motion::unknown) {
      waits &= !operation.copy;
      return;
    }
    const Seconds recorded = std::chrono::microseconds(context_.time - std::min(context_.time, operation.time));
    const Seconds grace = std::min(std::max(kLeastGrace, kSlowdown * recorded), Seconds(context_.request.timeout) / 2);
    waits &= operation.time_taken >= grace || (operation.overtaken && !is_due(operation));
  });
  if (!waits && motion != Motion::unknown) context_.lookout.distrust_rest();
  return waits;
}

// Work that polls may only be slow. It is taken to wait if the trace has something for it.
bool Scheduler::may_be_released() {
  if (context_.lookout.motion() != Motion::polling) return true;
  std::set<uint64_t> busy_queues;
  for (const auto& [queue, lane] : lanes_) {
    if (!lane.running.empty()) {
      busy_queues.insert(queue);
    } else if (!lane.parked.empty()) {
      return true;
    }
  }
  const RangeSet polled = context_.lookout.polled();
  bool may = false;
  for_each_front(
      [&](const Operation& front) { may = may || prospects_.may_release(front.number, polled, busy_queues); });
  return may;
}

void Scheduler::overtake() {
  for_each_front([](Operation& operation) {
    operation.overtaken = true;
    operation.time_taken = {};
  });
}

bool Scheduler::has_parked_user(Range range) const {
  for (const auto& [queue, lane] : lanes_) {
    for (const Operation& operation : lane.parked) {
      if (std::ranges::any_of(operation.named, [&](Range named) { return named.overlaps(range); })) return true;
    }
  }
  return false;
}

Operation* Scheduler::oldest_running() {
  Operation* oldest = nullptr;
  for (auto& [queue, lane] : lanes_) {
    if (lane.running.empty()) continue;
    if (!oldest || lane.running.front().number < oldest->number) oldest = &lane.running.front();
  }
  return oldest;
}

Range Scheduler::pending() const {
  Range numbers{UINT64_MAX, 0};
  for (const auto& [queue, lane] : lanes_) {
    for (const auto* operations : {&lane.running, &lane.parked}) {
      if (operations->empty()) continue;
      numbers = {std::min(numbers.begin, operations->front().number),
                 std::max(numbers.end, operations->back().number + 1)};
    }
  }
  return numbers;
}

bool Scheduler::waits_for_host() const {
  return std::ranges::any_of(context_.lookout.polled().within(), [&](Range range) {
    const Buffer* buffer = context_.state.buffer_at(range.begin);
    return buffer && buffer->executable == 0 && buffer->kind != schema::Allocation::Kind::DEVICE;
  });
}

uint64_t Scheduler::unreaped_dispatches() const {
  uint64_t count = 0;
  for (const auto& [queue, lane] : lanes_) {
    count += std::ranges::count_if(lane.running, [](const Operation& operation) {
      return operation.dispatch && operation.done && operation.done->peek() <= 0;
    });
  }
  return count;
}

bool Scheduler::is_overdue() {
  bool overdue = true;
  for_each_front([&](const Operation& front) { overdue &= front.time_taken >= Seconds(context_.request.timeout); });
  return overdue;
}

// For a hang: a running operation that is due if there is one, else the oldest.
Operation& Scheduler::blamed() {
  Operation* blamed = oldest_running();
  for_each_front([&](Operation& front) {
    if (is_due(front) && !is_due(*blamed)) blamed = &front;
  });
  return *blamed;
}

Stop Scheduler::stuck() {
  context_.lookout.request_description();
  const Operation& operation = blamed();
  return {Outcome::hang,
          operation.failure("hang", fmt::format("{} waits for something that never comes, {}", operation.describe(),
                                                prospects_.finishes(operation.number)
                                                    ? "though it finished in the recording"
                                                    : "and it did not finish in the recording either"))};
}

Stop Scheduler::timed_out() {
  const Lookout& lookout = context_.lookout;
  const bool works = lookout.motion() != Motion::unknown && lookout.motion() != Motion::idle && fruitless_polls_ == 0;
  context_.lookout.request_description();
  const Operation& operation = blamed();
  const std::string fact = fmt::format("{} did not finish within {} s", operation.describe(), context_.request.timeout);
  if (!prospects_.finishes(operation.number)) {
    return {Outcome::hang, operation.failure("hang", fact + ", nor did it in the recording")};
  }
  // A replacement is not the kernel that was seen to finish.
  if (works && context_.request.code_object.empty()) {
    return {Outcome::unsupported,
            operation.failure("too_slow", fact + ", but it is still working, and it finished in the recording; raise "
                                                 "--timeout, or use a faster device")};
  }
  return {Outcome::hang,
          operation.failure("hang", fact + ", though it did in the recording; if it is only slow, raise --timeout")};
}

// For work that waits, where the replay has nothing to give it. A loop that polls may yet give up by itself.
void Scheduler::keep_waiting() {
  Lookout& lookout = context_.lookout;
  if (lookout.motion() == Motion::stuck) throw stuck();
  if (lookout.motion() != Motion::polling) return;
  fruitless_polls_ = lookout.only_polls() ? fruitless_polls_ + 1 : 0;
  // A user who raises the timeout above the default means to wait.
  if (fruitless_polls_ >= kFruitlessPolls && context_.survey.was_interrupted() &&
      context_.request.timeout <= Request().timeout && !prospects_.finishes(blamed().number)) {
    context_.note(
        fmt::format("The waves only polled, and the trace has nothing left to release them, so the replay "
                    "stopped early. A --timeout above {} waits in full.",
                    Request().timeout));
    throw stuck();
  }
  lookout.insist();
}

void Scheduler::run(Goal goal, IfStuck if_stuck) {
  const bool is_concurrent = context_.request.schedule == Schedule::concurrent;
  const Operation* due = nullptr;
  bool changed = true;
  for (auto began = Clock::now(); running_ + parked_ != 0;) {
    look_at_work();
    changed = reap() || changed;
    if (std::exchange(changed, false)) {
      due = may_have_due_ ? first_due(goal) : nullptr;
      if (!due && goal != Goal::shown) may_have_due_ = false;
      began = Clock::now();
      fruitless_polls_ = 0;
    }
    const bool has_enough = goal <= Goal::due && !due;
    if (has_enough && !is_concurrent) return;

    const bool is_served = running_ == 0 || listener_.serve();
    const bool waits = running_ == 0 || work_waits();
    if (const auto choice = waits || is_concurrent ? choose() : std::nullopt) {
      if (waits) overtake();
      auto& parked = choice->lane->parked;
      Operation operation = std::move(parked[choice->index]);
      parked.erase(parked.begin() + choice->index);
      --parked_;
      start(std::move(operation));
      changed = true;
      continue;
    }
    if (has_enough) return;

    const bool may_go_on = goal != Goal::end && (!due || if_stuck == IfStuck::give_way);
    if (running_ == 0) {
      if (!due || may_go_on) return;
      throw Stop{Outcome::hang, due->failure("hang", fmt::format("{} finished in the recording, but here {}",
                                                                 due->describe(), explain_gate(*due, 0)))};
    }
    if (!is_served && goal != Goal::end && (waits || context_.lookout.motion() == Motion::unknown)) return;
    if (waits && may_go_on && may_be_released()) return overtake();
    if (waits) keep_waiting();
    if (is_overdue()) throw timed_out();
    pause_after(Clock::now() - began);
  }
  may_have_due_ = false;
}

std::string Scheduler::explain_gate(const Operation& operation, int depth) const {
  const Operation& head = operation.queue == 0 ? operation : lanes_.at(operation.queue).parked.front();
  for (const Dependency& dependency : head.gate.dependencies) {
    const int64_t value = head.awaited_signal(dependency.signal)->value();
    if (dependency.met_by(value)) continue;
    return fmt::format("{} waits for signal {:#x}, whose value is {}; {}",
                       &head == &operation ? "it" : "it is behind " + head.describe() + ", which", dependency.signal,
                       value, explain_wait(dependency.signal, depth + 1));
  }
  return "it never starts";
}

std::string Scheduler::explain_wait(uint64_t signal, int depth) const {
  constexpr int kMaxDepth = 4;
  for (const auto& [queue, lane] : lanes_) {
    const auto found = std::ranges::find(lane.parked, signal, &Operation::recorded_completion);
    if (found == lane.parked.end()) continue;
    if (depth == kMaxDepth) return "and so on, perhaps in a circle";
    return fmt::format("{} would change it, but {}", found->describe(), explain_gate(*found, depth));
  }
  return "no pending work can change it";
}

void Scheduler::check_for_error() {
  if (const GpuError* error = context_.runtime.error()) throw stop_for(*error);
}

Stop Scheduler::stop_for(const GpuError& error) {
  // Read directly: the watchdog calls this while the runtime is stuck.
  const Operation* culprit = nullptr;
  for (const auto& [queue, lane] : lanes_) {
    const auto unfinished = std::ranges::find_if(
        lane.running, [](const Operation& operation) { return !operation.done || operation.done->peek() > 0; });
    // The latest to start, since any before it were left running.
    if (unfinished != lane.running.end() && (!culprit || unfinished->turn > culprit->turn)) culprit = &*unfinished;
  }
  const std::string who = culprit ? culprit->describe() : "the runtime's own work";
  const bool is_trap = error.status == HSA_STATUS_ERROR_EXCEPTION;
  const char* kind = error.is_memory_fault ? "memory_fault" : is_trap ? "trap" : "queue_error";
  std::string message = error.is_memory_fault ? fmt::format("{} faulted in the page at {:#x}, {}", who, error.address,
                                                            context_.state.describe(error.address))
                        : is_trap             ? fmt::format("{} trapped", who)
                                  : fmt::format("{} stopped its queue with {}", who, status_name(error.status));
  Stop stop{Outcome::fault, culprit ? culprit->failure(kind, message) : Failure{kind, message}};
  if (culprit) stop.submitted = culprit->time;
  if (error.is_memory_fault) stop.failure.address = error.address;
  return stop;
}

}  // namespace hsarr::replay
