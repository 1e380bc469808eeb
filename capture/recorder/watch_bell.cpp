#include "capture/recorder/watch_bell.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <ctime>

namespace hsarr::capture {
namespace {

// std::atomic's own wait has no time limit.
void wait_while_equal(std::atomic<uint32_t>& word, uint32_t value, std::chrono::nanoseconds limit) {
  const timespec time{limit.count() / std::nano::den, limit.count() % std::nano::den};
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, &time);
}

void wake_all_on(std::atomic<uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX); }

}  // namespace

uint32_t WatchBell::ring() {
  const uint32_t number = ++rings_;
  wake_all_on(rings_);
  return number;
}

void WatchBell::ring_and_wait() {
  const int error = errno;
  const uint32_t number = ring();
  const auto deadline = std::chrono::steady_clock::now() + patience_.load();
  for (uint32_t answered = 0; static_cast<int32_t>(number - (answered = answered_)) > 0;) {
    const auto left = deadline - std::chrono::steady_clock::now();
    if (left.count() <= 0) {
      // The watcher may need a lock that this thread holds, time and again. All such waits add up to twice the first.
      patience_ = patience_.load() / 2;
      break;
    }
    wait_while_equal(answered_, answered, left);
  }
  errno = error;
}

void WatchBell::answer(uint32_t rings) {
  if (answered_.exchange(rings) != rings) wake_all_on(answered_);
}

bool WatchBell::wait_for_more(uint32_t rings, std::chrono::microseconds limit) {
  wait_while_equal(rings_, rings, limit);
  return rings_ != rings;
}

}  // namespace hsarr::capture
