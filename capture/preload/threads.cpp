// Follows the program's threads. If none of them ran while memory changed, the GPU changed it; and when one pauses, it
// may have left a message for a kernel.

#include <pthread.h>
#include <unistd.h>
#include <unwind.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "capture/loaded_object.h"
#include "capture/preload/next.h"

namespace hsarr::preload {
namespace {

constexpr int kMaxThreads = 256;

std::atomic<clockid_t> thread_clocks[kMaxThreads];  // 0 is a free slot.
std::atomic<uint64_t> changes;                      // Threads started and found dead.
std::atomic<bool> list_is_whole;
thread_local bool is_runtime_thread;

clockid_t own_clock() {
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  return clock;
}

void enlist() {
  ++changes;
  for (auto& slot : thread_clocks) {
    clockid_t clock = slot;
    timespec time;
    if ((clock == 0 || clock_gettime(clock, &time) != 0) && slot.compare_exchange_strong(clock, own_clock())) return;
  }
  list_is_whole = false;
}

bool called_from_runtime() {
  bool found = false;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* result) {
        const char* path = object_containing(_Unwind_GetIP(context)).path;
        if (!path || !std::strstr(path, "libhsa-runtime64")) return _URC_NO_REASON;
        *static_cast<bool*>(result) = true;
        return _URC_END_OF_STACK;
      },
      &found);
  return found;
}

struct Start {
  void* (*routine)(void*);
  void* argument;
  bool for_runtime;
};

void* start_thread(void* allocated) {
  const Start start = *static_cast<Start*>(allocated);
  std::free(allocated);
  is_runtime_thread = start.for_runtime;
  if (!is_runtime_thread) enlist();
  return start.routine(start.argument);
}

void announce_pause() {
  if (const Guard* guard = installed_guard; guard && !is_runtime_thread) guard->before_pause();
}

__attribute__((constructor)) void start_list() {
  // If this library was not preloaded, threads start unseen.
  Dl_info first;
  Dl_info own;
  list_is_whole = dladdr(dlsym(RTLD_DEFAULT, "pthread_create"), &first) != 0 && dladdr(&changes, &own) != 0 &&
                  first.dli_fbase == own.dli_fbase;
  enlist();
  pthread_atfork(nullptr, nullptr, enlist);
}

}  // namespace

HSARR_EXPORT uint64_t hsarr_activity_apart_from(clockid_t waiter) {
  if (!list_is_whole) return ++changes;
  uint64_t nanoseconds = 0;
  for (auto& slot : thread_clocks) {
    clockid_t clock = slot;
    timespec time;
    if (clock == 0 || clock == waiter) continue;
    if (clock_gettime(clock, &time) == 0) {
      nanoseconds += time.tv_sec * 1'000'000'000 + time.tv_nsec;
    } else if (slot.compare_exchange_strong(clock, 0)) {
      ++changes;
    }
  }
  return nanoseconds + changes;
}

}  // namespace hsarr::preload

__thread hsarr::preload::ThreadState hsarr_thread;

HSARR_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                                void* argument) noexcept {
  using namespace hsarr::preload;
  auto* start = static_cast<Start*>(std::malloc(sizeof(Start)));
  if (!start) return EAGAIN;
  *start = {routine, argument, is_runtime_thread || called_from_runtime()};
  const int error = HSARR_NEXT(pthread_create)(thread, attributes, start_thread, start);
  if (error != 0) std::free(start);
  return error;
}

HSARR_EXPORT int sched_yield() noexcept {
  hsarr::preload::announce_pause();
  return HSARR_NEXT(sched_yield)();
}

HSARR_EXPORT int nanosleep(const timespec* duration, timespec* remaining) {
  hsarr::preload::announce_pause();
  return HSARR_NEXT(nanosleep)(duration, remaining);
}

HSARR_EXPORT int usleep(useconds_t microseconds) {
  hsarr::preload::announce_pause();
  return HSARR_NEXT(usleep)(microseconds);
}
