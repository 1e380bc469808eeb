#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "emulator/queues/monitor.h"

namespace hsarr::emulator {

// The one thread that runs the queues of all GPUs, giving each a short turn. Ringing a doorbell is a plain store, so
// it has to poll: at full speed just after work, and ever more slowly while nothing comes.
//
// It must never be destroyed, since programs use the GPU until their last static destructor.
class CommandProcessor {
 public:
  // `before_step` runs on the processor's thread, and may change what the GPUs see.
  explicit CommandProcessor(std::function<void()> before_step) : before_step_(std::move(before_step)) {}

  // Holds every queue still between two steps, so that page tables and queues can change.
  [[nodiscard]] std::unique_lock<std::mutex> pause();

  // These need a pause.
  void add(uint32_t id, std::unique_ptr<Queue> queue);
  bool remove(uint32_t id) { return queues_.erase(id) != 0; }
  Queue* find(uint32_t id) const;

  // Starts to take orders from this socket.
  void listen(int socket);

  // Cuts a nap short, when there is reason to expect work.
  void wake();

 private:
  using Clock = std::chrono::steady_clock;

  void start();
  [[noreturn]] void run();
  bool run_round();
  bool spin_for_work(Clock::time_point end);
  void nap(Clock::duration duration);

  const std::function<void()> before_step_;
  std::mutex mutex_;
  std::atomic<unsigned> pausing_ = 0;
  Queues queues_;
  std::optional<Monitor> monitor_;
  bool started_ = false;
  bool streaming_ = false;  // The queue that worked last is.

  std::mutex nap_mutex_;
  std::condition_variable alarm_;
  std::atomic<bool> woken_ = false;
};

}  // namespace hsarr::emulator
