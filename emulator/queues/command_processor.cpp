#include "emulator/queues/command_processor.h"

#include <pthread.h>

#include <algorithm>
#include <cfenv>
#include <csignal>
#include <thread>
#include <utility>

#include "base/prompt_wakeups.h"

namespace hsarr::emulator {
namespace {

using namespace std::chrono_literals;

constexpr auto kTurn = 1ms;
constexpr auto kSpin = 100us;
constexpr unsigned kMostSkippedSpins = 63;
constexpr auto kShortestNap = 10us;
constexpr auto kStreamNap = 50us;
constexpr auto kLongestNap = 4ms;
constexpr int kIdleTimePerNap = 8;  // So that waking late adds an eighth, at most, to a gap that the program made.

// A GPU takes none of the program's signals.
void start_thread(const char* name, auto body) {
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, signal);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  std::thread([=] {
    pthread_setname_np(pthread_self(), name);
    ask_for_prompt_wakeups();
    body();
  }).detach();
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
}

}  // namespace

std::unique_lock<std::mutex> CommandProcessor::pause() {
  ++pausing_;
  std::unique_lock lock(mutex_);
  --pausing_;
  return lock;
}

void CommandProcessor::add(uint32_t id, std::unique_ptr<Queue> queue) {
  if (!started_) start();
  queues_.emplace(id, std::move(queue));
}

Queue* CommandProcessor::find(uint32_t id) const {
  const auto found = queues_.find(id);
  return found == queues_.end() ? nullptr : found->second.get();
}

void CommandProcessor::wake() {
  if (woken_.load(std::memory_order_relaxed) || woken_.exchange(true)) return;
  const std::lock_guard lock(nap_mutex_);
  alarm_.notify_one();
}

void CommandProcessor::start() {
  start_thread("hsarr-gpu", [this] {
    std::fesetenv(FE_DFL_ENV);  // A GPU does not share the program's rounding mode.
    run();
  });
  started_ = true;
}

void CommandProcessor::listen(int socket) {
  monitor_.emplace(socket, queues_);
  start();
  start_thread("hsarr-monitor", [this] {
    while (const std::optional<Order> order = monitor_->next_order()) {
      const auto paused = pause();
      before_step_();
      monitor_->take(*order);
      wake();
    }
  });
}

// Spinning pays only while the program runs on another core, so each time that it finds nothing it is left out for
// longer. Naps take its place rather than yields: a thread that waits actively would keep the core for milliseconds.
// Nor does it pay to follow a stream of launches closely, since each look takes cache lines from the thread that writes
// them. So those are left to gather.
void CommandProcessor::run() {
  for (unsigned spins_to_skip = 0, penalty = 0;;) {
    while (run_round()) {
    }
    const Clock::time_point last_work = Clock::now();
    if (streaming_) {
      nap(kStreamNap);
      if (run_round()) continue;
    } else if (spins_to_skip > 0) {
      --spins_to_skip;
    } else if (spin_for_work(last_work + kSpin)) {
      penalty = 0;
      continue;
    } else {
      spins_to_skip = std::exchange(penalty, std::min(2 * penalty + 1, kMostSkippedSpins));
    }
    do {
      nap(std::clamp<Clock::duration>((Clock::now() - last_work) / kIdleTimePerNap, kShortestNap, kLongestNap));
    } while (!run_round());
  }
}

bool CommandProcessor::spin_for_work(Clock::time_point end) {
  while (Clock::now() < end) {
    if (run_round()) return true;
  }
  return false;
}

bool CommandProcessor::run_round() {
  while (pausing_ > 0) std::this_thread::yield();  // A mutex alone would let this thread win every time.
  const std::lock_guard lock(mutex_);
  bool worked = false;
  for (const auto& [id, queue] : queues_) {
    const auto step = [&, &queue = queue] {
      before_step_();
      return queue->step(monitor_ ? monitor_->hold() : Hold::none);
    };
    if (step() == Queue::Step::idle) continue;
    worked = true;
    const Clock::time_point end = Clock::now() + kTurn;
    while (pausing_ == 0 && step() == Queue::Step::advanced && Clock::now() < end) {
    }
    streaming_ = queue->is_streaming();
  }
  return (monitor_ && monitor_->after_round(worked)) || worked;
}

void CommandProcessor::nap(Clock::duration duration) {
  std::unique_lock lock(nap_mutex_);
  alarm_.wait_for(lock, duration, [this] { return woken_.exchange(false); });
}

}  // namespace hsarr::emulator
