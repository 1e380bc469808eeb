// A thread for what happens with no call to mark it: a store that releases a spinning kernel, a store through a
// signal's value pointer, a doorbell rung before its packet was valid or by a kernel.

#include <csignal>
#include <thread>

#include "base/prompt_wakeups.h"
#include "capture/calls/handlers.h"
#include "capture/hooks/runtime.h"

namespace hsarr::capture {
namespace {

using namespace std::chrono_literals;

constexpr auto kShortestPause = 100us;
constexpr auto kLongestBusyPause = 5000us;
constexpr auto kIdlePause = 50000us;

// These two return whether anything changed.
bool scan_for_messages(Recording& recording) {
  bool changed = recording.scan_pointed_signals();
  if (!recording.work.has_kernels() && recording.memory.bar().has_open_shared_pages())
    recording.memory.bar().close_all();
  if (!recording.work.has_kernels() || !recording.memory.is_shared_with_kernels()) return changed;
  changed |= recording.memory.bar().close_all();
  changed |= recording.memory.host().scan_for_messages();
  if (changed) recording.memory.save_inputs_again();
  recording.poll();  // Last, or a store from before a kernel's end would be taken for one after it.
  return changed;
}

bool look_around(Recording& recording, std::mutex& checkpoint_turn) {
  for (const auto& queue : recording.objects.queues) {
    if (queue->refresh()) {
      recording.attempt([&] {
        recording.log.note(schema::Note::Kind::UNREPLAYABLE,
                           "A kernel enqueued work by itself. A replay would run that work twice.");
      });
    }
    const std::unique_lock alone(checkpoint_turn, std::try_to_lock);
    if (alone) pass_packets_on(recording, *queue);
  }
  bool changed = false;
  recording.attempt([&] {
    recording.log.show_alive();
    recording.look_for_debugger();
    changed = scan_for_messages(recording);
  });
  return changed;
}

void watch(Recorder& recorder) {
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGSEGV);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);  // The program's signals are not for this thread.
  ask_for_prompt_wakeups();                     // A kernel may overwrite a store that is not seen soon.

  WatchBell& bell = recorder.alerts().watch_bell;
  for (auto pause = kShortestPause;;) {
    const uint32_t rings = bell.rings();
    bool busy = false;
    bool changed = false;
    recorder.locked([&](Recording& recording) {
      if (recording.is_runtime_running()) {
        changed = look_around(recording, recorder.checkpoint_turn());
        busy = recording.work.size() != 0 &&
               (recording.memory.is_shared_with_kernels() || !recording.objects.pointed_signals.empty());
      }
      if (busy) return;
      recorder.alerts().may_pass_messages = false;
      bell.doze();
    });
    bell.answer(rings);
    pause = changed || !busy ? kShortestPause : std::min(2 * pause, kLongestBusyPause);
    // Most work that wakes the watcher is over before there is anything to see.
    if (bell.wait_for_more(rings, busy ? pause : kIdlePause) && !busy) bell.wait_for_more(rings + 1, pause);
  }
}

}  // namespace

void at_pause(Recorder& recorder) {
  if (!InsideRuntime::now() && !Recorder::this_thread_holds_lock()) recorder.alerts().watch_bell.ring_and_wait();
}

void start_watcher(Recorder& recorder) { std::thread(watch, std::ref(recorder)).detach(); }

}  // namespace hsarr::capture
