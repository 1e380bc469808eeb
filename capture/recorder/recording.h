#pragma once

// All that the recorder's lock guards. Only Recorder hands it out, so a function that takes a Recording& runs under the
// lock, and one that takes a Recorder& does not.

#include "capture/hooks/debugger.h"
#include "capture/memory/memory_recorder.h"
#include "capture/recorder/objects.h"
#include "capture/recorder/watch_bell.h"

namespace hsarr::capture {

// What threads tell each other without the lock.
struct Alerts {
  WatchBell watch_bell;
  std::atomic<bool> failed_on_gpu = false;      // Set before the lock is taken, whose holder may wait for the GPU.
  std::atomic<bool> may_pass_messages = false;  // From expect_messages() until the watcher dozes.
};

class Recording {
 public:
  Recording(const char* socket_path, Alerts& alerts)
      : log(socket_path), memory(log, work, machine, alerts.failed_on_gpu), alerts_(alerts) {}

  // Runs `step` unless recording has failed. If it fails, recording ends and the program goes on.
  template <typename Step>
  void attempt(Step step) {
    if (log.stopped()) return;
    try {
      step();
    } catch (const std::exception& error) {
      stop(error.what());
    }
  }
  void stop(std::string_view cause);

  // The runtime counts calls of hsa_init, and runs until as many of hsa_shut_down have come.
  bool is_runtime_running() const { return references_ != 0; }
  void runtime_started() { references_ = 1; }
  void add_reference() { ++references_; }
  bool drop_reference() { return references_ != 0 && --references_ == 0; }  // True for the last.

  bool has_gpu_failed() const { return alerts_.failed_on_gpu; }

  // Logs what has finished since the last time, with its results.
  void poll();
  void report(const Finished& finished);

  // Logs stores through signals' value pointers. True if there were any.
  bool scan_pointed_signals();

  void look_for_debugger();

  // Wakes the watcher, since the host could talk to work in flight with no call.
  void expect_messages() {
    alerts_.may_pass_messages = true;
    alerts_.watch_bell.ring_if_dozing();
  }

  // Empty, and with the room of the last packet's, so that a launch allocates nothing.
  Bytes& fresh_kernargs() {
    kernargs_.clear();
    return kernargs_;
  }

  // Its parts.
  Log log;
  Machine machine;
  Work work;
  MemoryRecorder memory;
  Objects objects;

 private:
  Alerts& alerts_;
  DebuggerWatch debugger_;
  unsigned references_ = 0;
  Bytes kernargs_;
};

}  // namespace hsarr::capture
