#pragma once

// How the program's threads get the watcher to look at memory. A thread that yields or sleeps may hold any lock, its
// allocator's too, so it must not look by itself. Nothing here takes a lock or allocates, and no wait is endless.

#include <atomic>
#include <chrono>
#include <cstdint>

namespace hsarr::capture {

class WatchBell {
 public:
  // For the program's threads.
  void ring_if_dozing() {
    if (dozing_.load(std::memory_order_relaxed) && dozing_.exchange(false)) ring();
  }
  void ring_and_wait();

  // For the watcher. It reads the count of rings, looks, and answers those. True if there are more.
  uint32_t rings() const { return rings_; }
  void doze() { dozing_ = true; }
  void answer(uint32_t rings);
  bool wait_for_more(uint32_t rings, std::chrono::microseconds limit);

 private:
  uint32_t ring();

  std::atomic<uint32_t> rings_ = 0;
  std::atomic<uint32_t> answered_ = 0;
  std::atomic<bool> dozing_ = false;
  std::atomic<std::chrono::microseconds> patience_{std::chrono::milliseconds(500)};
};

}  // namespace hsarr::capture
