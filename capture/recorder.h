#pragma once

// The state of one process's recording.
//
// There is one log and one lock. What lets work go (a packet, a copy, a signal change, a free) is logged before the
// runtime sees it, and what learns of work (a wait, a load, a creation) is logged before the program does. The order
// of the log then agrees with every order that the program could rely on. The lock is never held across a call that
// may wait for the program.

#include <mutex>
#include <unordered_map>

#include "capture/debugger.h"
#include "capture/memory.h"
#include "capture/patience.h"
#include "capture/preload.h"
#include "capture/proxy_queue.h"
#include "capture/watch_bell.h"
#include "format/code_object.h"
#include "format/image.h"
#include "format/new_vmem.h"

namespace hsarr::capture {

struct LoadedCode {
  Range range;
  uint64_t executable = 0;
  bool large_bar = false;
  std::unique_ptr<CodeObject> code;  // Null if it does not parse.
};

struct SoftQueue {
  const hsa_queue_t* queue = nullptr;
  uint64_t next = 0;
};

// A signal that exists only in the trace; see batch_copies.cpp.
struct BatchCounter {
  uint64_t signal = 0;
  uint64_t last = 0;  // The operation that waits for it.
};

// A dispatch that has outlasted the wait for its checkpoint.
struct OverdueDispatch {
  uint64_t queue = 0;
  uint64_t operation = 0;
  Patience patience;
};

// The program's objects, by handle.
struct Objects {
  // By its handle, real handle or doorbell. Null if there is none.
  ProxyQueue* find_queue(uint64_t value, uint64_t (ProxyQueue::*key)() const = &ProxyQueue::handle) const {
    const auto found = std::ranges::find(queues, value, key);
    return found == queues.end() ? nullptr : found->get();
  }

  const Kernel* kernel_at(uint64_t kernel_object) const {
    const LoadedCode* loaded = find_containing(code, kernel_object);
    return loaded && loaded->code ? loaded->code->kernel_at(kernel_object - loaded->range.begin) : nullptr;
  }

  std::vector<std::shared_ptr<ProxyQueue>> queues;  // Few, and looked up several times for each launch.
  std::unordered_map<uint64_t, SoftQueue> soft_queues_by_doorbell;
  std::unordered_set<uint64_t> queues_ever_made;
  std::unordered_set<uint64_t> signals;
  std::deque<BatchCounter> batch_counters;
  std::unordered_map<uint64_t, int64_t> pointed_signals;  // Those with a value pointer, and their last known value.
  std::unordered_map<uint64_t, std::vector<uint64_t>> groups;
  std::unordered_map<uint64_t, std::function<Bytes()>> readers;
  std::map<uint64_t, LoadedCode> code;
  std::unordered_set<const Kernel*> kernels_given_plain_memory;
  std::unordered_map<const Kernel*, uint64_t> launches_of_kernel;  // Counted only with XNACK.
  ImageShapes images;
  std::multimap<uint64_t, uint64_t> locks;          // From each lock's host address to its allocation.
  std::map<uint64_t, uint64_t> plain_reservations;  // The size of each that is ordinary host memory.
  NewVmem new_vmem;
  std::vector<uint64_t> hostcall_buffers;
  uint64_t checkpoint_signal = 0, snapshot_signal = 0;  // The recorder's own.
  std::optional<OverdueDispatch> overdue;
  std::optional<uint64_t> kernels_at_failed_snapshot;  // How many had finished when the wait for a snapshot ran out.
};

class Recorder {
 public:
  explicit Recorder(const char* socket_path) : log(socket_path) {}

  // Runs `step` under the lock, unless recording has failed. If it fails, recording ends and the program goes on.
  template <typename Step>
  void record(Step step) {
    locked([&] { attempt(step); });
  }

  // For what must happen even after a failure, such as passing packets on.
  template <typename Step>
  auto locked(Step step) {
    const std::scoped_lock lock(mutex);
    const Holding holding;
    return step();
  }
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
  static bool this_thread_holds_lock() { return hsarr_thread.holds_lock; }

  // Logs what has finished since the last time, with its results.
  void poll();
  void report(const Finished& finished);

  // Logs stores through signals' value pointers. True if there were any.
  bool scan_pointed_signals();

  void look_for_debugger();

  // Wakes the watcher, since the host could talk to work in flight with no call.
  void expect_messages() {
    may_pass_messages = true;
    watch_bell.ring_if_dozing();
  }

  std::mutex mutex;
  WatchBell watch_bell;
  std::mutex checkpoint_mutex;                  // Held while one dispatch runs alone.
  bool running = false;                         // Between the runtime's start and its shut-down.
  unsigned references = 0;                      // Calls of hsa_init that no hsa_shut_down has matched.
  std::atomic<bool> failed_on_gpu = false;      // Set before the lock is taken, whose holder may wait for the GPU.
  std::atomic<bool> may_pass_messages = false;  // From expect_messages() until the watcher dozes.

  Log log;
  Machine machine;
  Work work;
  Memory memory{log, work, machine, failed_on_gpu};
  Objects objects;
  DebuggerWatch debugger;
  Bytes kernargs;  // Of the packet in hand; kept so that a launch allocates nothing.

 private:
  struct Holding {
    Holding() { hsarr_thread.holds_lock = true; }
    ~Holding() { hsarr_thread.holds_lock = false; }
  };
};

}  // namespace hsarr::capture
