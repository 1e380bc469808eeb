#pragma once

// What capture needs from the preloaded library, which stands between the program and the C library.

#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <ctime>

namespace hsarr::preload {

struct Guard {
  // Handles a SIGSEGV and returns true, or leaves it to the program's own handler.
  bool (*handle_fault)(uint64_t address, bool is_write);
  // Whether a system call may fail on this buffer because of capture's page protection. Safe in a signal handler.
  bool (*may_cover)(uint64_t address, size_t size);
  // One of the program's threads is about to yield or sleep, as it does when it has left a message for a kernel.
  void (*before_pause)();
  void (*before_unmap)(uint64_t address, size_t size);
};

// Capture's variables for each thread. In a library that is loaded late, each use of one would cost a call, and that
// call may allocate, which a signal handler must not.
struct ThreadState {
  uint32_t number;           // In the trace; 0 until its first event.
  uint32_t runtime_depth;    // See InsideRuntime.
  uint32_t index_reads;      // Since its last call that was no poll.
  sigjmp_buf* fault_escape;  // See try_access().
  bool holds_lock;           // The recorder's.
  bool has_repeats;          // Of polls that it has not logged yet.
};

}  // namespace hsarr::preload

#pragma GCC visibility push(default)
extern "C" {

extern __thread hsarr::preload::ThreadState hsarr_thread __attribute__((tls_model("initial-exec")));

// From now on the guard sees each SIGSEGV first, whatever handlers the program has or installs.
void hsarr_install_guard(const hsarr::preload::Guard* guard);

// A number that changes whenever one of the program's threads runs, apart from the one with this CPU clock. The
// runtime's own threads do not count.
uint64_t hsarr_activity_apart_from(clockid_t waiter);
}
#pragma GCC visibility pop
