// Preloaded by scripts/check-threads. ROCr asks aligned_alloc for sizes that are no multiple of the alignment, which
// glibc allows and ThreadSanitizer takes for a fatal error.
#include <malloc.h>

extern "C" __attribute__((visibility("default"))) void* aligned_alloc(size_t alignment, size_t size) {
  return memalign(alignment, size);
}
