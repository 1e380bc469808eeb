// Workgroups take turns, in rounds. A round has those that are left over from the last one, then some new ones. What
// a round holds, and where a turn ends, depends only on what the kernel did, never on time or on the number of threads.

#include "emulator/isa/execute/dispatch.h"

#include <xmmintrin.h>

#include <chrono>
#include <utility>

#include "emulator/isa/execute/convoy.h"
#include "emulator/isa/execute/threads.h"
#include "emulator/isa/execute/workgroup.h"

namespace hsarr::isa {
namespace {

using SteadyClock = std::chrono::steady_clock;

constexpr auto kTimeSlice = std::chrono::milliseconds(2);
constexpr auto kTimeBeforeSharing = std::chrono::microseconds(30);
constexpr size_t kFirstRound = 32;
constexpr size_t kLargestRound = 1024;
constexpr u64 kMostResidentBytes = 256 << 20;
// Threads claim short turns in batches of about this many instructions, so that they rarely meet.
constexpr u64 kBatchInstructions = 2048;
constexpr u64 kStartCost = 16;
// Waves poll for this long in all before they count as polling. The extra rounds leave time to prove them stuck.
constexpr u64 kTicksOfPolling = 50'000;
constexpr unsigned kRoundsOfPolling = 8;

// A thread inherits its floating-point settings from a program that may have changed them.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() { _mm_setcsr(_MM_MASK_MASK); }
  ~DefaultFloatingPoint() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
};

// What a thread keeps from one dispatch to the next.
struct ThreadState {
  CodeCache code;
  std::unique_ptr<Convoy> convoy;
  std::vector<std::unique_ptr<Workgroup>> spare;

  std::unique_ptr<Workgroup> take_workgroup() {
    if (spare.empty()) return std::make_unique<Workgroup>();
    auto workgroup = std::move(spare.back());
    spare.pop_back();
    return workgroup;
  }

  void recycle(std::unique_ptr<Workgroup> workgroup) {
    if (spare.size() < kFirstRound) spare.push_back(std::move(workgroup));
  }
};

}  // namespace

class Dispatch::Impl {
 public:
  Impl(const Launch& launch, const AddressSpace& space) : launch_(launch), space_(space) {}

  State run() {
    const DefaultFloatingPoint floating_point;
    State state = State::stopped;
    while_memory_lasts([&] {
      MemoryView memory(space_);
      if (kernel_ || read_kernel(memory)) state = run_rounds(memory);
    });
    if (!is_out_of_memory_) return state;
    round_.clear();
    halt_.stop = {Stop::Kind::out_of_host_memory};
    return State::stopped;
  }

  const Halt& halt() const { return halt_; }
  const std::optional<Rest>& rest() const { return rest_; }
  bool take_stores() { return std::exchange(has_untaken_stores_, false); }

  void look_again(bool insist) {
    if (rest_ && !rest_->is_stuck && !rest_->polled.empty() && !insist && !sees_change()) return;
    if (std::exchange(rest_, std::nullopt)) return restart_wait_detectors();
    forget_states();
    watched_rounds_ = 0;
  }

  std::vector<WaveState> waves() const {
    MemoryView memory(space_);
    std::vector<WaveState> states;
    for (const Slot& slot : round_) {
      if (slot.workgroup) slot.workgroup->list_waves(states, memory);
    }
    return states;
  }

 private:
  struct Slot {
    u64 index = 0;
    std::unique_ptr<Workgroup> workgroup;  // Null before its first turn and after its last.
    Workgroup::Progress progress = Workgroup::Progress::running;
    std::unique_ptr<WaitDetector>
        wait_detector;  // Most workgroups end in their first turn, so that one goes unwatched.
  };

  // Any thread may run out of memory. The others then give up their turns, and `run` says why.
  void while_memory_lasts(auto work) {
    try {
      work();
    } catch (const std::bad_alloc&) {
      is_out_of_memory_ = true;
      halt_.stopped = true;
    }
  }

  bool read_kernel(MemoryView& memory) {
    try {
      kernel_.emplace(launch_, memory);
    } catch (const Fault& fault) {
      halt_.stop = {fault.kind, {.pc = launch_.kernel_object, .operation = "launch"}, fault.address};
      return false;
    }
    largest_round_ = std::min(kLargestRound, kMostResidentBytes / kernel_->bytes_per_workgroup());
    convoy_size_ = Convoy::size_for(*kernel_);
    return true;
  }

  State run_rounds(MemoryView& memory) {
    const auto start = SteadyClock::now();
    for (State state = State::running;;) {
      if (halt_.stopped) return State::stopped;
      if (next_turn_ >= round_.size()) {
        state = next_round();
        if (launch_.looks_for_rest && state != State::finished) {
          if (look_for_rest()) return State::waiting;
          state = State::running;
        }
        // Waves that wait for a time must make up for the caller's sleep.
        if (state == State::finished || (state == State::waiting && !pace_.is_late())) return state;
      }
      if (pace_.is_early()) return State::waiting;
      if (launch_.threads <= 1 || round_.size() == 1) {
        take_turns(memory, start + kTimeSlice);
      } else if (!is_worth_sharing_) {
        take_turns(memory, start + kTimeBeforeSharing);
        is_worth_sharing_ = SteadyClock::now() > start + kTimeBeforeSharing;
      } else {
        share_turns(start + kTimeSlice);
      }
      if (!is_last_round() && !halt_.stopped && SteadyClock::now() > start + kTimeSlice) return state;
    }
  }

  bool is_last_round() const {
    return next_workgroup_ == kernel_->workgroup_count && next_turn_ >= round_.size() &&
           std::ranges::none_of(round_, [](const Slot& slot) { return slot.workgroup != nullptr; });
  }

  State next_round() {
    pace_.end_round();
    const auto waits = [](const Slot& slot) { return slot.progress == Workgroup::Progress::waiting; };
    const bool all_wait = std::ranges::all_of(round_, waits);
    const size_t finished = std::erase_if(round_, [](const Slot& slot) { return !slot.workgroup; });
    // Long rounds suit short workgroups. And if none finishes, they may be waiting for one that has not started.
    if (finished == 0 || round_.empty()) round_size_ = std::min(2 * round_size_, largest_round_);

    const size_t admitted = std::min(round_size_ - round_.size(), kernel_->workgroup_count - next_workgroup_);
    for (size_t i = 0; i < admitted; ++i) round_.push_back({next_workgroup_++});
    // A GPU too starts workgroups in order, and kernels count on that. But those that are resident run in any.
    if (launch_.chaos) Noise(*launch_.chaos, next_workgroup_, round_.size()).shuffle(std::span(round_));
    if (is_over_.size() < round_.size()) is_over_ = std::vector<std::atomic<bool>>(round_.size());
    for (auto& is_over : is_over_) is_over.store(false, std::memory_order_relaxed);
    next_turn_.store(0, std::memory_order_relaxed);
    if (round_.empty()) return State::finished;
    return all_wait && admitted == 0 ? State::waiting : State::running;
  }

  void forget_states() {
    for (const Slot& slot : round_) {
      if (slot.wait_detector) slot.wait_detector->forget_state();
    }
  }

  void restart_wait_detectors() {
    for (Slot& slot : round_) slot.wait_detector.reset();
    watched_rounds_ = 0;
    stored_while_watched_ = false;
  }

  bool sees_change() const {
    MemoryView memory(space_);
    return std::ranges::any_of(
        round_, [&](const Slot& slot) { return slot.wait_detector && slot.wait_detector->sees_change(memory); });
  }

  bool look_for_rest() {
    rest_.reset();
    ++watched_rounds_;
    if (stored_in_round_.exchange(false)) {
      has_untaken_stores_ = true;
      stored_while_watched_ |= watched_rounds_ > kRoundsOfPolling / 2;  // Not on the way into the loop.
      forget_states();
    }
    const auto is_stuck = [](const Slot& slot) { return slot.wait_detector && slot.wait_detector->is_stuck(); };
    const auto waits = [&](const Slot& slot) {
      return is_stuck(slot) ||
             (slot.wait_detector && slot.wait_detector->ticks_of_polling() > kTicksOfPolling / round_.size());
    };
    const bool all_stuck = std::ranges::all_of(round_, is_stuck);
    if (!all_stuck && (watched_rounds_ < kRoundsOfPolling || !std::ranges::all_of(round_, waits))) return false;
    if (sees_change()) {
      restart_wait_detectors();
      return false;
    }
    rest_ = {.is_stuck = all_stuck, .stores = !all_stuck && stored_while_watched_};
    for (const Slot& slot : round_) slot.wait_detector->list_polled(rest_->polled);
    normalise(rest_->polled);
    return true;
  }

  void share_turns(SteadyClock::time_point deadline) {
    share_work(launch_.threads, [&] {
      const DefaultFloatingPoint floating_point;
      while_memory_lasts([&] {
        MemoryView memory(space_);
        take_turns(memory, deadline);
      });
    });
  }

  void take_turns(MemoryView& memory, SteadyClock::time_point deadline) {
    thread_local ThreadState thread;
    thread.code.begin({launch_.gpu, kernel_->first_wave.size, is_observed_in_full(launch_)}, serial_);
    size_t batch = 1, first_open = 0;  // The turns before that one are over.
    do {
      if (convoy_size_ != 0 && convoys_.allows(round_[std::min(next_turn_.load(), round_.size() - 1)].index))
        batch = align_up(batch, convoy_size_);
      const size_t first = next_turn_.fetch_add(batch);
      for (size_t i = first, end = std::min(first + batch, round_.size()); i < end && !halt_.stopped; ++i) {
        if (const u64 cost = end - i >= convoy_size_ ? take_turns_in_convoy(i, memory, thread) : 0) {
          batch = std::max<u64>(kBatchInstructions / cost, 1) * convoy_size_;
          i += convoy_size_ - 1;
          continue;
        }
        while (first_open < i && is_over_[first_open].load(std::memory_order_acquire)) ++first_open;
        batch = std::max<u64>(kBatchInstructions / take_turn(i, first_open, memory, thread), 1);
      }
    } while (next_turn_ < round_.size() && !halt_.stopped && SteadyClock::now() < deadline);
  }

  // Gives their cost in instructions, or 0 if they are still to be taken. A round's new workgroups are its last.
  u64 take_turns_in_convoy(size_t position, MemoryView& memory, ThreadState& thread) {
    const Slot& first = round_[position];
    if (convoy_size_ == 0 || first.workgroup || !convoys_.allows(first.index)) return 0;
    if (!thread.convoy) thread.convoy = std::make_unique<Convoy>();
    const u64 instructions = thread.convoy->run(*kernel_, first.index, memory, thread.code);
    if (instructions == 0) {
      convoys_.note_failure(first.index);
      return 0;
    }
    if (thread.convoy->has_stored() && !stored_in_round_) stored_in_round_ = true;
    for (unsigned i = 0; i < convoy_size_; ++i) is_over_[position + i].store(true, std::memory_order_release);
    return kStartCost + instructions;
  }

  // Gives the turn's cost in instructions. A turn that waits for others is dear, since a batch would hold them up.
  u64 take_turn(size_t position, size_t first_open, MemoryView& memory, ThreadState& thread) {
    Slot& slot = round_[position];
    if (!slot.workgroup) {
      slot.workgroup = thread.take_workgroup();
      slot.workgroup->start(*kernel_, slot.index);
    } else if (launch_.looks_for_rest && !slot.wait_detector) {
      slot.wait_detector = std::make_unique<WaitDetector>();
    }
    Turn turn({&is_over_[first_open], position - first_open}, halt_);
    turn.wait_detector = slot.wait_detector.get();
    const Clock& clock = slot.workgroup->clock();
    const u64 first_tick = clock.ticks();
    try {
      slot.progress = slot.workgroup->run(turn, memory, thread.code);
    } catch (const Abandoned&) {
      return kBatchInstructions;
    }
    slot.workgroup->observers().tell(&Observer::end_turn);
    if (turn.has_stored() && !stored_in_round_) stored_in_round_ = true;
    if (slot.wait_detector && slot.progress != Workgroup::Progress::finished)
      slot.wait_detector->end_turn(*slot.workgroup, turn);
    if (turn.keeps_time() && !launch_.looks_for_rest) pace_.note_turn(clock.ticks() - first_tick);
    const u64 cost = turn.has_waited() ? kBatchInstructions : kStartCost + clock.ticks();
    if (slot.progress == Workgroup::Progress::finished) thread.recycle(std::move(slot.workgroup));
    is_over_[position].store(true, std::memory_order_release);
    return cost;
  }

  static inline std::atomic<u64> dispatches_ = 0;

  const Launch launch_;
  const AddressSpace& space_;
  const u64 serial_ = ++dispatches_;
  std::optional<Kernel> kernel_;
  u64 next_workgroup_ = 0;
  size_t round_size_ = kFirstRound / 2, largest_round_ = kLargestRound;
  std::vector<Slot> round_;
  std::vector<std::atomic<bool>> is_over_;
  unsigned convoy_size_ = 0;
  ConvoyBackoff convoys_;
  bool is_worth_sharing_ = false;
  std::atomic<bool> is_out_of_memory_ = false;
  Pace pace_;
  std::optional<Rest> rest_;
  unsigned watched_rounds_ = 0;
  std::atomic<bool> stored_in_round_ = false;
  bool stored_while_watched_ = false, has_untaken_stores_ = false;
  Halt halt_;

  std::atomic<size_t> next_turn_ = 0;
};

Dispatch::Dispatch(const Launch& launch, const AddressSpace& memory) : impl_(std::make_unique<Impl>(launch, memory)) {}
Dispatch::~Dispatch() = default;

Dispatch::State Dispatch::run() { return impl_->run(); }
const std::optional<Rest>& Dispatch::rest() const { return impl_->rest(); }
void Dispatch::look_again(bool insist) { impl_->look_again(insist); }
bool Dispatch::take_stores() { return impl_->take_stores(); }
const Stop& Dispatch::stop() const { return impl_->halt().stop; }
std::vector<WaveState> Dispatch::waves() const { return impl_->waves(); }

}  // namespace hsarr::isa
