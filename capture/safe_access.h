#pragma once

// Reading the program's memory, which may be unmapped: it can free what it has locked, or pass a wild pointer.

#include "capture/preload.h"
#include "format/bytes.h"

namespace hsarr::capture {

// Runs `access`, which must own nothing. False if it faulted.
template <typename Access>
__attribute__((noinline)) bool try_access(Access access) {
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

template <typename T = uint8_t>
T* pointer_to(uint64_t address) {
  return reinterpret_cast<T*>(address);
}

// Replaces `into` by the bytes at an address. False, and nothing, if they are not all there.
inline bool try_read(uint64_t address, uint64_t size, Bytes& into) {
  into.resize(size);
  if (try_access([&] { std::memcpy(into.data(), pointer_to(address), size); })) return true;
  into.clear();
  return false;
}

}  // namespace hsarr::capture
