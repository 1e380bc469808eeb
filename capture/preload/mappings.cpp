// Managed memory is freed by unmapping it, with no HSA call.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/preload/next.h"

namespace hsarr::preload {
namespace {

// Looked up at the start, since allocators call munmap, and dlsym is not safe inside them.
decltype(&munmap) next_munmap;
__attribute__((constructor)) void find_munmap() { next_munmap = HSARR_NEXT(munmap); }

}  // namespace
}  // namespace hsarr::preload

HSARR_EXPORT int munmap(void* address, size_t size) noexcept {
  using namespace hsarr::preload;
  if (const Guard* guard = installed_guard) guard->before_unmap(reinterpret_cast<uint64_t>(address), size);
  return next_munmap ? next_munmap(address, size) : static_cast<int>(syscall(SYS_munmap, address, size));
}
