// Follows the program's threads. If none of them ran while memory changed, the GPU changed it; and when one pauses, it
// may have left a message for a kernel.

#include <aio.h>
#include <pthread.h>
#include <threads.h>
#include <unistd.h>
#include <unwind.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "capture/preload/loaded_object.h"
#include "capture/preload/next.h"

namespace hsarr::preload {
namespace {

constexpr int kMaxThreads = 256;

struct ListedThread {
  std::atomic<clockid_t> clock;  // Of its CPU time. 0 in a free slot.
  std::atomic<int> rests;
};

ListedThread listed_threads[kMaxThreads];
std::atomic<uint64_t> changes;  // Threads started and found dead, and rests begun and ended.
std::atomic<int> hidden_writers;
std::atomic<bool> list_is_whole;
thread_local bool is_runtime_thread;
thread_local ListedThread* own_entry;

clockid_t own_clock() {
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  return clock;
}

// 0 for a thread that has ended. One that has only just started may have used no time yet, and gets 1.
uint64_t nanoseconds_on(clockid_t clock) {
  const int error = errno;
  timespec time{};
  const bool alive = clock_gettime(clock, &time) == 0;
  errno = error;
  return alive ? time.tv_sec * 1'000'000'000 + time.tv_nsec + 1 : 0;
}

// Some sandboxes count CPU time in ticks, and a thread can do much between two of those.
bool clocks_are_exact() {
  const uint64_t first = nanoseconds_on(own_clock());
  const uint64_t second = nanoseconds_on(own_clock());
  return first < second && second < nanoseconds_on(own_clock());
}

void enlist() {
  ++changes;
  for (ListedThread& thread : listed_threads) {
    clockid_t clock = thread.clock;
    if ((clock != 0 && nanoseconds_on(clock) != 0) || !thread.clock.compare_exchange_strong(clock, own_clock()))
      continue;
    thread.rests = 0;
    own_entry = &thread;
    return;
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
  if (const Guard* guard = installed_guard; guard && !is_runtime_thread) guard->at_pause();
}

// What changes between the two looks at memory is a kernel's doing. A sleep that fails may have run a signal handler.
template <typename Sleep>
auto sleep_between_looks(Sleep sleep) {
  const Resting resting;
  announce_pause();
  const auto result = sleep();
  if (result == 0) announce_pause();
  return result;
}

auto next_sched_yield() { return HSARR_NEXT(sched_yield); }
auto next_nanosleep() { return HSARR_NEXT(nanosleep); }
auto next_clock_nanosleep() { return HSARR_NEXT(clock_nanosleep); }
auto next_usleep() { return HSARR_NEXT(usleep); }
auto next_sleep() { return HSARR_NEXT(sleep); }

// At the start, since allocators yield and sleep, and dlsym is not safe inside them.
__attribute__((constructor)) void find_pauses() {
  next_sched_yield();
  next_nanosleep();
  next_clock_nanosleep();
  next_usleep();
  next_sleep();
}

__attribute__((constructor)) void start_list() {
  // If this library was not preloaded, threads start unseen.
  Dl_info first;
  Dl_info own;
  list_is_whole = dladdr(dlsym(RTLD_DEFAULT, "pthread_create"), &first) != 0 && dladdr(&changes, &own) != 0 &&
                  first.dli_fbase == own.dli_fbase && clocks_are_exact();
  enlist();
  pthread_atfork(nullptr, nullptr, enlist);
}

}  // namespace

HSARR_EXPORT uint64_t hsarr_host_activity() {
  if (!list_is_whole || hidden_writers != 0 || (own_entry && own_entry->rests == 0)) return 0;
  uint64_t nanoseconds = 0;
  for (ListedThread& thread : listed_threads) {
    clockid_t clock = thread.clock;
    if (clock == 0 || thread.rests != 0) continue;
    const uint64_t used = nanoseconds_on(clock);
    if (used == 0 && thread.clock.compare_exchange_strong(clock, 0)) ++changes;
    nanoseconds += used;
  }
  return nanoseconds + changes;
}

HSARR_EXPORT void hsarr_count_rests(int change) {
  if (!own_entry) return;
  const int before = own_entry->rests.fetch_add(change);
  if (before == 0 || before + change == 0) ++changes;
}

HSARR_EXPORT void hsarr_count_hidden_writers(int change) {
  ++changes;
  hidden_writers += change;
}

}  // namespace hsarr::preload

__thread hsarr::preload::ThreadState hsarr_thread;

using namespace hsarr::preload;

HSARR_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                                void* argument) noexcept {
  auto* start = static_cast<Start*>(std::malloc(sizeof(Start)));
  if (!start) return EAGAIN;
  *start = {routine, argument, is_runtime_thread || called_from_runtime()};
  const int error = HSARR_NEXT(pthread_create)(thread, attributes, start_thread, start);
  if (error != 0) std::free(start);
  return error;
}

// The C library starts the threads for these without pthread_create.
HSARR_EXPORT int thrd_create(thrd_t* thread, thrd_start_t routine, void* argument) {
  list_is_whole = false;
  return HSARR_NEXT(thrd_create)(thread, routine, argument);
}

HSARR_EXPORT int aio_read(aiocb* request) noexcept {
  list_is_whole = false;
  return HSARR_NEXT(aio_read)(request);
}

HSARR_EXPORT int aio_read64(aiocb64* request) noexcept { return aio_read(reinterpret_cast<aiocb*>(request)); }

HSARR_EXPORT int lio_listio(int mode, aiocb* const* requests, int count, sigevent* notice) noexcept {
  list_is_whole = false;
  return HSARR_NEXT(lio_listio)(mode, requests, count, notice);
}

HSARR_EXPORT int lio_listio64(int mode, aiocb64* const* requests, int count, sigevent* notice) noexcept {
  return lio_listio(mode, reinterpret_cast<aiocb* const*>(requests), count, notice);
}

HSARR_EXPORT int sched_yield() noexcept {
  announce_pause();
  return next_sched_yield()();
}

HSARR_EXPORT int nanosleep(const timespec* duration, timespec* remaining) {
  return sleep_between_looks([&] { return next_nanosleep()(duration, remaining); });
}

HSARR_EXPORT int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* remaining) {
  return sleep_between_looks([&] { return next_clock_nanosleep()(clock, flags, time, remaining); });
}

HSARR_EXPORT int usleep(useconds_t microseconds) {
  return sleep_between_looks([&] { return next_usleep()(microseconds); });
}

HSARR_EXPORT unsigned sleep(unsigned seconds) {
  return sleep_between_looks([&] { return next_sleep()(seconds); });
}
