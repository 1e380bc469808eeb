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
  // One of the program's threads is about to yield or sleep, as it does when it has left a message for a kernel, or has
  // just slept. It may hold any lock, an allocator's too, or be in a signal handler.
  void (*at_pause)();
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

// A number that stays the same for as long as the program stores nothing: it changes whenever one of its threads runs.
// The runtime's own threads do not count, nor do resting ones. It is 0 if the program is known to be at work.
uint64_t hsarr_host_activity();

// When the program last had a message from another process, in microseconds on the monotonic clock: a read from a
// socket or a pipe, or whatever else is noted. It is 0 until one comes after the first of these calls.
void hsarr_start_listening();
void hsarr_note_heard();
uint64_t hsarr_last_heard();

// These add 1 or -1, for the two classes below.
void hsarr_count_rests(int change);
void hsarr_count_hidden_writers(int change);
}
#pragma GCC visibility pop

namespace hsarr::preload {

template <void (*kCount)(int)>
struct Counted {
  Counted() { kCount(1); }
  Counted(const Counted&) = delete;
  ~Counted() { kCount(-1); }
};

// While one lives, its thread stores nothing for the program, though it may use the CPU, as a wait that spins does.
using Resting = Counted<hsarr_count_rests>;

// While one lives, the program may store in a way that none of its threads' clocks shows: by a callback on one of the
// runtime's threads, or by a disk's DMA.
using HiddenWriter = Counted<hsarr_count_hidden_writers>;

}  // namespace hsarr::preload
