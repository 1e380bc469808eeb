#pragma once

// Reading the program's memory, which may be unmapped: it can free what it has locked, or pass a wild pointer.

#include <hsa/amd_hsa_signal.h>
#include <sys/mman.h>

#include <atomic>

#include "base/range.h"
#include "capture/preload/preload.h"

namespace hsarr::capture {

// Set once a debugger would stop at the fault.
inline std::atomic<bool> look_before_access;

template <typename T = uint8_t>
T* pointer_to(uint64_t address) {
  return reinterpret_cast<T*>(address);
}

// Reads a signal without a call, through the layout that the GPU also relies on.
inline int64_t signal_value(uint64_t signal) {
  return __atomic_load_n(&pointer_to<amd_signal_t>(signal)->value, __ATOMIC_ACQUIRE);
}

inline bool is_mapped(Range range) {
  const Range pages = range.widened(kPageSize);
  return msync(pointer_to(pages.begin), pages.size(), MS_ASYNC) == 0;
}

// Runs `access`, which must own nothing, on the program's bytes in `range`. False if they are not all there.
template <typename Access>
__attribute__((noinline)) bool try_access(Range range, Access access) {
  if (look_before_access.load(std::memory_order_relaxed) && !is_mapped(range)) return false;
  sigjmp_buf escape;
  sigjmp_buf* const outer = hsarr_thread.fault_escape;
  if (sigsetjmp(escape, 0) != 0) {
    hsarr_thread.fault_escape = outer;
    return false;
  }
  hsarr_thread.fault_escape = &escape;
  asm volatile("" ::: "memory");
  access();
  asm volatile("" ::: "memory");
  hsarr_thread.fault_escape = outer;
  return true;
}

// Replaces `into` by the bytes at an address. False, and nothing, if they are not all there.
inline bool try_read(uint64_t address, uint64_t size, Bytes& into) {
  into.resize(size);
  if (try_access(Range::of(address, size), [&] { std::memcpy(into.data(), pointer_to(address), size); })) return true;
  into.clear();
  return false;
}

}  // namespace hsarr::capture
