#pragma once

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace hsarr {

// Asks that this thread's naps end on time, and that it then goes ahead of threads with the usual, longer time slice.
// Kernels before 6.12 ignore the slice, and favour a waking thread anyway.
inline void ask_for_prompt_wakeups() {
  prctl(PR_SET_TIMERSLACK, 1L);
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t slice, deadline, period;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.slice = 100'000;  // Nanoseconds.
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace hsarr
