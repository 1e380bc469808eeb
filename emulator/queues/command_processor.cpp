#include "emulator/queues/command_processor.h"

#include <pthread.h>

#include <algorithm>
#include <cfenv>
#include <csignal>
#include <thread>

namespace hsarr::emulator {
namespace {

using namespace std::chrono_literals;

constexpr auto kTurn = 1ms;
constexpr auto kPollAfterWork = 200us;
constexpr auto kLongestNap = 4ms;
constexpr int kIdleTimePerNap = 8;  // So that waking late adds an eighth, at most, to a gap that the program made.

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

// A GPU takes none of the program's signals, and does not share its rounding mode.
void CommandProcessor::start() {
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, signal);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  std::thread([this] {
    pthread_setname_np(pthread_self(), "hsarr-gpu");
    std::fesetenv(FE_DFL_ENV);
    run();
  }).detach();
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  started_ = true;
}

void CommandProcessor::run() {
  for (Clock::time_point last_work = Clock::now();;) {
    while (pausing_ > 0) std::this_thread::yield();  // A mutex alone would let this thread win every time.
    if (run_round()) {
      last_work = Clock::now();
    } else if (const Clock::duration idle = Clock::now() - last_work; idle < kPollAfterWork) {
      std::this_thread::yield();
    } else {
      nap(std::min<Clock::duration>(idle / kIdleTimePerNap, kLongestNap));
    }
  }
}

bool CommandProcessor::run_round() {
  const std::lock_guard lock(mutex_);
  bool worked = false;
  for (const auto& [id, queue] : queues_) {
    if (queue->step() == Queue::Step::idle) continue;
    worked = true;
    const Clock::time_point end = Clock::now() + kTurn;
    while (pausing_ == 0 && queue->step() == Queue::Step::advanced && Clock::now() < end) {
    }
  }
  return worked;
}

void CommandProcessor::nap(Clock::duration duration) {
  std::unique_lock lock(nap_mutex_);
  alarm_.wait_for(lock, duration, [this] { return woken_.exchange(false); });
}

}  // namespace hsarr::emulator
