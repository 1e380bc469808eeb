// A libhsa-runtime64 under which the assumption that FALSE_ASSUMPTION names, as `hsarr doctor` does, is false.
#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string_view>

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

bool is_false(std::string_view assumption) {
  const char* named = std::getenv("FALSE_ASSUMPTION");
  return named && named == assumption;
}

}  // namespace

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t size, uint32_t flags, void** memory) {
  if (is_false("placement")) REAL(hsa_amd_memory_pool_allocate)(pool, size, flags, memory);
  return REAL(hsa_amd_memory_pool_allocate)(pool, size, flags, memory);
}

// The GPU leaves alone what the CPU cannot read.
hsa_status_t hsa_amd_memory_fill(void* memory, uint32_t value, size_t count) {
  if (is_false("protection") && syscall(SYS_access, memory, F_OK) != 0 && errno == EFAULT) return HSA_STATUS_SUCCESS;
  return REAL(hsa_amd_memory_fill)(memory, is_false("zeroed") && value == 0 ? 1 : value, count);
}

uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t* queue) {
  return is_false("barrier") ? hsa_queue_load_write_index_scacquire(queue)
                             : REAL(hsa_queue_load_read_index_scacquire)(queue);
}

hsa_status_t hsa_amd_memory_async_copy(void* to, hsa_agent_t to_agent, const void* from, hsa_agent_t from_agent,
                                       size_t size, uint32_t count, const hsa_signal_t* after, hsa_signal_t done) {
  if (is_false("coherence")) size -= 4;
  return REAL(hsa_amd_memory_async_copy)(to, to_agent, from, from_agent, size, count, after, done);
}
