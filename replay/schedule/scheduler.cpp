#include "replay/schedule/scheduler.h"

#include "model/idle_sightings.h"
#include "replay/schedule/blame.h"

namespace hsarr::replay {
namespace {

constexpr size_t kMaxParkedAtRandom = 4096;
constexpr size_t kReorderWindow = 64;
constexpr uint64_t kKernargAlignment = 16;

}  // namespace

Scheduler::Scheduler(Playback& playback, Lookout& lookout, Executor& executor, Company& company)
    : playback_(playback), lookout_(lookout), executor_(executor), company_(company) {
  if (schedule_ == Schedule::random) idle_sightings_ = idle_sightings(playback.trace);
}

// Each round takes up what has finished, and then starts something, leaves, or waits a little.
void Scheduler::run(Goal goal, IfStuck if_stuck) {
  for (Errand errand{goal, if_stuck}; !lanes_.empty();) {
    take_stock(errand);
    if (errand.is_done() && schedule_ != Schedule::concurrent) return;
    const Standing standing = assess();
    errand.has_changed = start_another(standing);
    if (errand.has_changed) continue;
    if (errand.is_done() || leaves_work_behind(errand, standing)) return;
    wait(errand, standing);
  }
  may_have_due_ = false;
}

void Scheduler::take_stock(Errand& errand) {
  look_at_work();
  if (!reap() && !errand.has_changed) return;
  errand.due = may_have_due_ ? first_due(errand.goal) : nullptr;
  if (!errand.due && errand.goal != Goal::shown) may_have_due_ = false;
  errand.pauses = 0;
  fruitless_polls_ = 0;
}

Scheduler::Standing Scheduler::assess() {
  if (lanes_.running() == 0) return {};
  const bool is_at_rest = lookout_.motion() == Motion::stuck || lookout_.motion() == Motion::polling;
  const bool may_serve = is_at_rest || !playback_.request.takes_turns;
  return {.is_served = !may_serve || executor_.serve(), .waits = work_waits()};
}

// Only a concurrent schedule starts an operation beside work that is known to be getting on.
bool Scheduler::start_another(Standing standing) {
  const bool takes_any = standing.waits || schedule_ == Schedule::concurrent;
  const bool may_wait_unseen = lookout_.motion() == Motion::unknown && playback_.survey.rank.gpus.size() > 1;
  const std::optional<Choice> choice =
      takes_any || may_wait_unseen ? choose(/*only_for_idle_gpus=*/!takes_any) : std::nullopt;
  if (!choice) return false;
  if (standing.waits) overtake();
  start(lanes_.unpark(choice->queue, choice->index));
  return true;
}

// Nothing can start. True if what is left needs later events.
bool Scheduler::leaves_work_behind(const Errand& errand, Standing standing) {
  if (lanes_.running() == 0) return !errand.due || errand.may_leave_waiting_work();
  const bool may_be_waiting = standing.waits || lookout_.motion() == Motion::unknown;
  if (!standing.is_served && may_be_waiting && errand.goal != Goal::end) return true;
  if (!standing.waits || !errand.may_leave_waiting_work() || !may_be_released()) return false;
  overtake();
  return true;
}

// Throws Stop if nothing can help the work.
void Scheduler::wait(Errand& errand, Standing standing) {
  if (standing.waits && awaits_peers()) return lookout_.stir();
  if (const ScheduledOperation* due = errand.due; lanes_.running() == 0) {
    throw Stop{
        Outcome::hang,
        due->failure(FindingKind::hang,
                     explain_gate(lanes_, *due).after(due->describe() + " finished in the recording, but here "))};
  }
  if (standing.waits || lookout_.motion() == Motion::unknown) company_.let_look();
  if (standing.waits) keep_waiting();
  if (is_overdue()) throw timed_out();
  lookout_.pause(errand.pauses++);
}

void Scheduler::look_again() {
  lookout_.stir();
  is_looking_again_ = true;
  run_all_or_give_way();
  is_looking_again_ = false;
}

void Scheduler::add(ScheduledOperation operation) {
  if (may_have_due_) run(schedule_ == Schedule::random ? Goal::shown : Goal::due);
  if (lanes_.empty()) kernargs_ = {};
  kernargs_.add(operation.kernargs.widened(kKernargAlignment));
  count_signals(operation, 1);
  if (schedule_ == Schedule::serial && can_follow(operation)) return start(std::move(operation));

  lanes_.park(std::move(operation));
  if (schedule_ == Schedule::concurrent) {
    run(Goal::due);
  } else if (schedule_ == Schedule::serial || lanes_.parked() > kMaxParkedAtRandom) {
    run(Goal::all);
  }
}

// Packets of one queue may go into its ring together: the barrier bit then keeps them one at a time.
bool Scheduler::can_follow(const ScheduledOperation& operation) {
  if (lanes_.parked() != 0 || operation.copy || !operation.gate.dependencies.empty() ||
      executor_.wants_alone(operation)) {
    return false;
  }
  if (lanes_.running() == 0) return true;
  if (last_wants_alone_ || !operation.packet.has_barrier_bit() ||
      lanes_.running_in(operation.queue) != lanes_.running()) {
    return false;
  }
  const size_t capacity = executor_.capacity(operation.queue);
  if (lanes_.running() < capacity) return true;
  for (unsigned pauses = 0; lanes_.running() > capacity / 2; lookout_.pause(pauses++)) {
    look_at_work();
    reap();
    if (!executor_.serve() || work_waits() || (lanes_.running() != 0 && is_overdue())) break;
  }
  return lanes_.running() < capacity;
}

bool Scheduler::has_idle_gpu(uint64_t queue) const {
  const uint64_t gpu = playback_.state.agent_of(queue);
  return gpu != 0 && std::ranges::none_of(lanes_.by_queue(), [&](const auto& lane) {
           return !lane.second.running.empty() && (lane.first == 0 || playback_.state.agent_of(lane.first) == gpu);
         });
}

std::optional<Scheduler::Choice> Scheduler::choose(bool only_for_idle_gpus) {
  if (lanes_.parked() == 0) return std::nullopt;
  std::vector<Choice> ready;
  for (const auto& [queue, lane] : lanes_.by_queue()) {
    if (queue != 0) add_ready_packets(queue, lane, ready);
    for (size_t i = 0; queue == 0 && i < lane.parked.size() && (ready.empty() || schedule_ == Schedule::random); ++i) {
      if (lane.parked[i].gate_is_open()) ready.push_back({queue, i, lane.parked[i].number});
    }
  }
  if (only_for_idle_gpus) std::erase_if(ready, [&](const Choice& choice) { return !has_idle_gpu(choice.queue); });
  if (ready.empty()) return std::nullopt;
  return schedule_ == Schedule::random ? ready[random_() % ready.size()] : std::ranges::min(ready, {}, &Choice::number);
}

// The first, and for a random schedule those behind it that no barrier keeps there.
void Scheduler::add_ready_packets(uint64_t queue, const Lane& lane, std::vector<Choice>& ready) {
  for (size_t i = 0; i < lane.parked.size() && i <= kReorderWindow; ++i) {
    const ScheduledOperation& operation = lane.parked[i];
    // The gate of a barrier is read when the GPU gets to it, so it waits here for what is before it.
    // So does an operation that must run alone, so that its writes can be told from those of others.
    const bool waits_in_ring =
        schedule_ == Schedule::concurrent && operation.gate.dependencies.empty() && !executor_.wants_alone(operation);
    const bool held = operation.packet.has_barrier_bit() && (i != 0 || (!lane.running.empty() && !waits_in_ring));
    if (held || lane.running.size() >= executor_.capacity(queue) || !operation.gate_is_open()) return;
    ready.push_back({queue, i, operation.number});
    if (schedule_ != Schedule::random || operation.packet.is_barrier() || operation.packet.has_barrier_bit()) return;
  }
}

void Scheduler::start(ScheduledOperation parked) {
  ScheduledOperation& operation = lanes_.add_running(std::move(parked));
  note_host_step(operation.event);
  last_wants_alone_ = executor_.wants_alone(operation);
  try {
    executor_.start(operation);
  } catch (Stop& stop) {
    stop.failure = operation.failure(stop.failure.kind, stop.failure.message);
    throw;
  }
}

bool Scheduler::reap() {
  return lanes_.reap([this](ScheduledOperation& operation) {
    lookout_.stir();
    if (operation.overtaken && playback_.request.passes_waits)
      playback_.result.waits.push_back({operation.event, last_step_});
    executor_.finished(operation);
    if (operation.completion) operation.completion->decrement();
    count_signals(operation, -1);
  });
}

void Scheduler::count_signals(const ScheduledOperation& operation, int change) {
  const auto count = [&](const Signal* signal) {
    if ((signal_users_[signal] += change) == 0) signal_users_.erase(signal);
  };
  if (operation.completion) count(operation.completion.get());
  for (const auto& [recorded, signal] : operation.awaited) count(signal.get());
}

const ScheduledOperation* Scheduler::first_due(Goal goal) const {
  return lanes_.find([&](const ScheduledOperation& operation) {
    return (goal != Goal::shown || operation.shows_its_end) && is_due(operation);
  });
}

// Some work must yet bring the signal to that value. If no operation completes it, any kernel may write to it.
void Scheduler::recorded_observation(const Signal& signal, int64_t value) {
  if (schedule_ != Schedule::random || idle_sightings_.contains(playback_.state.events()) || signal.value() == value)
    return;
  const auto completes = [&](const ScheduledOperation& operation) { return operation.completion.get() == &signal; };
  const bool none_completes = !lanes_.find(completes);
  lanes_.for_each(
      [&](ScheduledOperation& operation) { operation.shows_its_end |= none_completes || completes(operation); });
}

void Scheduler::abandon(uint64_t queue) {
  if (!lanes_.by_queue().contains(queue)) return;
  run(Goal::all);
  Lane lane = lanes_.remove(queue);
  for (auto* operations : {&lane.parked, &lane.running}) {
    for (ScheduledOperation& operation : *operations) {
      count_signals(operation, -1);
      if (operation.done) abandoned_.push_back(std::move(operation.done));
    }
  }
}

void Scheduler::note_host_step(uint64_t event) {
  last_step_ = std::max(last_step_, event);
  lookout_.stir();
}

void Scheduler::poll() {
  check_for_error();
  reap();
}

void Scheduler::check_for_error() {
  if (const GpuError* error = executor_.error()) throw stop_for(*error, lanes_, playback_.state);
}

}  // namespace hsarr::replay
