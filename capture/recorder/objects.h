#pragma once

#include <deque>
#include <functional>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "base/patience.h"
#include "capture/queues/proxy_queue.h"
#include "hsa/code_object.h"
#include "hsa/image.h"
#include "hsa/new_vmem.h"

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
  std::set<uint64_t> file_backed;  // Allocations that may be of a shared mapping, until a kernel can reach them.
  uint64_t sharing_calls = 0;
  std::vector<uint64_t> hostcall_buffers;
  uint64_t checkpoint_signal = 0, snapshot_signal = 0;  // The recorder's own.
  std::optional<OverdueDispatch> overdue;
  std::optional<uint64_t> kernels_at_failed_snapshot;  // How many had finished when the wait for a snapshot ran out.
};

}  // namespace hsarr::capture
