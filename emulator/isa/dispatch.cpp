// Workgroups take turns, in rounds. A round has those that are left over from the last one, then some new ones. What
// a round holds, and where a turn ends, depends only on what the kernel did, never on time or on the number of threads.

#include "emulator/isa/dispatch.h"

#include <xmmintrin.h>

#include <chrono>
#include <mutex>

#include "emulator/isa/threads.h"
#include "emulator/isa/workgroup.h"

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
      Memory memory(space_, launch_.track_accesses);
      if (kernel_ || read_kernel(memory)) state = run_rounds(memory);
      memory.add_accesses_to(accesses_);
    });
    if (!is_out_of_memory_) return state;
    round_.clear();
    findings_.stop = {Stop::Kind::out_of_host_memory};
    return State::stopped;
  }

  const Findings& findings() const { return findings_; }

  std::vector<WaveState> waves() const {
    Memory memory(space_, false);
    std::vector<WaveState> states;
    for (const Slot& slot : round_) {
      if (slot.workgroup) slot.workgroup->list_waves(states, memory);
    }
    return states;
  }

  Accesses accesses() const {
    Accesses all = accesses_;
    for (auto* ranges : {&all.reads, &all.writes, &all.atomic_reads, &all.atomic_writes}) normalise(*ranges);
    return all;
  }

 private:
  struct Slot {
    u64 index = 0;
    std::unique_ptr<Workgroup> workgroup;  // Null before its first turn and after its last.
    Workgroup::Progress progress = Workgroup::Progress::running;
  };

  // Any thread may run out of memory. The others then give up their turns, and `run` says why.
  void while_memory_lasts(auto work) {
    try {
      work();
    } catch (const std::bad_alloc&) {
      is_out_of_memory_ = true;
      findings_.stopped = true;
    }
  }

  bool read_kernel(Memory& memory) {
    try {
      kernel_.emplace(launch_, memory);
    } catch (const Fault& fault) {
      findings_.stop = {fault.kind, {.pc = launch_.kernel_object, .operation = "launch"}, fault.address};
      return false;
    }
    largest_round_ = std::min(kLargestRound, kMostResidentBytes / kernel_->bytes_per_workgroup());
    return true;
  }

  State run_rounds(Memory& memory) {
    const auto start = SteadyClock::now();
    for (State state = State::running;;) {
      if (findings_.stopped) return State::stopped;
      if (next_turn_ >= round_.size()) {
        state = next_round();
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
      if (!is_last_round() && !findings_.stopped && SteadyClock::now() > start + kTimeSlice) return state;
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

  void share_turns(SteadyClock::time_point deadline) {
    std::mutex mutex;
    share_work(launch_.threads, [&] {
      const DefaultFloatingPoint floating_point;
      while_memory_lasts([&] {
        Memory memory(space_, launch_.track_accesses);
        take_turns(memory, deadline);
        const std::scoped_lock lock(mutex);
        memory.add_accesses_to(accesses_);
      });
    });
  }

  void take_turns(Memory& memory, SteadyClock::time_point deadline) {
    thread_local ThreadState thread;
    thread.code.begin(launch_.gpu, serial_);
    size_t batch = 1;
    do {
      const size_t first = next_turn_.fetch_add(batch);
      for (size_t i = first, end = std::min(first + batch, round_.size()); i < end && !findings_.stopped; ++i) {
        batch = std::max<u64>(kBatchInstructions / take_turn(i, memory, thread), 1);
      }
    } while (next_turn_ < round_.size() && !findings_.stopped && SteadyClock::now() < deadline);
  }

  // Gives the turn's cost in instructions. A turn that waits for others is dear, since a batch would hold them up.
  u64 take_turn(size_t position, Memory& memory, ThreadState& thread) {
    constexpr u64 kStartCost = 16;
    Slot& slot = round_[position];
    if (!slot.workgroup) {
      slot.workgroup = thread.take_workgroup();
      slot.workgroup->start(*kernel_, slot.index);
    }
    Turn turn({is_over_.data(), position}, findings_);
    const Clock& clock = slot.workgroup->clock();
    const u64 first_tick = clock.ticks();
    try {
      slot.progress = slot.workgroup->run(turn, memory, thread.code);
    } catch (const Abandoned&) {
      return kBatchInstructions;
    }
    if (turn.keeps_time()) pace_.note_turn(clock.ticks() - first_tick);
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
  bool is_worth_sharing_ = false;
  std::atomic<bool> is_out_of_memory_ = false;
  Pace pace_;
  Findings findings_;
  Accesses accesses_;
  std::atomic<size_t> next_turn_ = 0;
};

Dispatch::Dispatch(const Launch& launch, const AddressSpace& memory) : impl_(std::make_unique<Impl>(launch, memory)) {}
Dispatch::~Dispatch() = default;

Dispatch::State Dispatch::run() { return impl_->run(); }
const Stop& Dispatch::stop() const { return impl_->findings().stop; }
std::vector<WaveState> Dispatch::waves() const { return impl_->waves(); }
Accesses Dispatch::accesses() const { return impl_->accesses(); }
std::optional<NanBirth> Dispatch::first_nan() const { return impl_->findings().first_nan; }

}  // namespace hsarr::isa
