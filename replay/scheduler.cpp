#include "replay/scheduler.h"

#include <fmt/core.h>

#include <thread>

#include "format/idle_sightings.h"

namespace hsarr::replay {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kLeastGrace = 2s;
constexpr double kSlowdown = 200;  // How much slower than the recording a replay may be before its patience ends.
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
  for (const auto began = Clock::now(); running_ > capacity / 2 && !all_past_grace() && listener_.serve();) {
    check_for_error();
    if (!reap()) pause_after(Clock::now() - began);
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
  operation.since = Clock::now();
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
        if (queue != 0 && !lane.running.empty()) lane.running.front().since = Clock::now();
        retire(operation);
      } else if (++next != lane.running.end() && queue != 0 && next->packet.has_barrier_bit()) {
        break;
      }
    }
  }
  return running_ != before;
}

void Scheduler::poll() {
  check_for_error();
  reap();
}

void Scheduler::retire(Operation& operation) {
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

bool Scheduler::all_past_grace() const {
  const auto now = Clock::now();
  const Seconds longest(context_.request.timeout);
  for (const auto& [queue, lane] : lanes_) {
    for (const Operation& operation : lane.running) {
      const Seconds recorded = std::chrono::microseconds(context_.time - std::min(context_.time, operation.time));
      const Seconds grace = std::min(std::max(kLeastGrace, kSlowdown * recorded), longest / 2);
      if (!operation.interactive && now - operation.since < grace) return false;
      if (queue != 0) break;  // The rest may be behind it.
    }
  }
  return true;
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

uint64_t Scheduler::unreaped_dispatches() const {
  uint64_t count = 0;
  for (const auto& [queue, lane] : lanes_) {
    count += std::ranges::count_if(lane.running, [](const Operation& operation) {
      return operation.dispatch && operation.done && operation.done->peek() <= 0;
    });
  }
  return count;
}

// The operation to blame once all that runs has had its time: one that is due if any, else the oldest.
Operation* Scheduler::overdue() {
  Operation* blamed = oldest_running();
  for (auto& [queue, lane] : lanes_) {
    if (lane.running.empty()) continue;
    Operation& front = lane.running.front();
    if (Clock::now() - front.since < Seconds(context_.request.timeout)) return nullptr;
    if (is_due(front) && !is_due(*blamed)) blamed = &front;
  }
  return blamed;
}

Stop Scheduler::timed_out(const Operation& operation, double seconds) const {
  const char* recorded = is_due(operation) ? "though it did in the recording; if it is only slow, raise --timeout"
                                           : "nor did it in the recording";
  return {Outcome::hang, operation.failure("hang", fmt::format("{} did not finish within {} s, {}",
                                                               operation.describe(), seconds, recorded))};
}

void Scheduler::run(Goal goal) {
  const Schedule schedule = context_.request.schedule;
  const Operation* due = nullptr;
  bool changed = true;
  for (auto began = Clock::now(); running_ + parked_ != 0;) {
    check_for_error();
    changed = reap() || changed;
    if (std::exchange(changed, false)) {
      due = may_have_due_ ? first_due(goal) : nullptr;
      if (!due && goal != Goal::shown) may_have_due_ = false;
      began = Clock::now();
    }
    if (goal <= Goal::due && !due && schedule != Schedule::concurrent) return;

    const bool patient = !all_past_grace();
    if (const auto choice = !patient || schedule == Schedule::concurrent ? choose() : std::nullopt) {
      auto& parked = choice->lane->parked;
      Operation operation = std::move(parked[choice->index]);
      parked.erase(parked.begin() + choice->index);
      --parked_;
      start(std::move(operation));
      changed = true;
      continue;
    }
    if (running_ == 0) {
      if (!due) return;
      throw Stop{Outcome::hang, due->failure("hang", fmt::format("{} finished in the recording, but here {}",
                                                                 due->describe(), explain_gate(*due, 0)))};
    }
    if (!listener_.serve() && goal != Goal::end) return;
    if (!due && (goal <= Goal::due || (!patient && goal != Goal::end))) return;
    const auto limit = goal == Goal::end && !due ? context_.request.last_timeout : std::nullopt;
    if (limit && context_.survey.was_interrupted() && Clock::now() - began > Seconds(*limit)) {
      context_.result.cut_short = true;
      throw timed_out(*oldest_running(), *limit);
    }
    if (Operation* stuck = overdue()) {
      if (goal == Goal::all_or_give_way) {
        stuck->since =
            Clock::now() - std::chrono::duration_cast<Clock::duration>(Seconds(context_.request.timeout) - kLeastGrace);
        return;
      }
      throw timed_out(*stuck, context_.request.timeout);
    }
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
    if (unfinished != lane.running.end() && (!culprit || unfinished->since > culprit->since)) culprit = &*unfinished;
  }
  const std::string who = culprit ? culprit->describe() : "the runtime's own work";
  const bool is_trap = error.status == HSA_STATUS_ERROR_EXCEPTION;
  const char* kind = error.is_memory_fault ? "memory_fault" : is_trap ? "trap" : "queue_error";
  std::string message = error.is_memory_fault ? fmt::format("{} faulted in the page at {:#x}, {}", who, error.address,
                                                            context_.state.describe(error.address))
                        : is_trap             ? fmt::format("{} trapped", who)
                                  : fmt::format("{} stopped its queue with {}", who, status_name(error.status));
  Stop stop{Outcome::fault, culprit ? culprit->failure(kind, message) : Failure{kind, message}};
  if (error.is_memory_fault) stop.failure.address = error.address;
  return stop;
}

}  // namespace hsarr::replay
