#pragma once

#include "capture/hooks/machine.h"
#include "capture/memory/bar_guard.h"
#include "capture/memory/dead_ends.h"
#include "capture/memory/host_memory.h"
#include "capture/memory/loans.h"
#include "capture/memory/outside_writers.h"
#include "capture/preload/preload.h"
#include "hsa/code_object.h"

namespace hsarr::capture {

// HIP's kernels for copies and fills keep no pointer.
inline bool is_runtime_kernel(const Kernel* kernel) { return kernel && kernel->symbol.starts_with("__amd_rocclr_"); }

class ProcessSurroundings final : public Surroundings {
 public:
  std::chrono::duration<double> time() override { return std::chrono::steady_clock::now().time_since_epoch(); }
  uint64_t host_activity() override { return hsarr_host_activity(); }
  bool may_outsiders_write(const Allocation& allocation, uint64_t address) override {
    return outside_.may_write(allocation, address);
  }

 private:
  OutsideWriters outside_;
};

// Everything about memory contents: what goes into the trace before an operation, and what is checked after it.
class MemoryRecorder {
 public:
  MemoryRecorder(Log& log, Work& work, const Machine& machine, const std::atomic<bool>& gpu_failed)
      : log_(log), work_(work), vram_(log, work, machine, gpu_failed) {
    log.on_check = [this](uint64_t address, ByteView bytes) { stale_.release_if_seen(address, bytes); };
  }

  Allocations& allocations() { return allocations_; }
  HostMemory& host() { return host_; }
  BarGuard& bar() { return bar_; }

  // Stale allocations in the way are logged as freed, so call this before logging the new one.
  Allocation& add(Allocation allocation);
  void remove(Allocation& allocation);
  void discard(Allocation& allocation);  // Removes one that no HSA call freed, and logs that.
  void clear();

  // Accounts for what new VRAM holds: the driver's stale bytes, or in a small block the program's own.
  void take_new_vram(Range range);
  void take_new_mapping(Range range) { stale_.look_at(range); }
  void save_contents(Range vram);
  // Saves all that a replay that starts here would lack. No work is in flight.
  void restate();

  // A program that reads nothing back, such as one whose kernels only print, would leave nothing to verify. So until
  // it does, VRAM that a kernel was given is checked as it is freed.
  void check_if_nothing_else(const Allocation& allocation);

  // Whether anything is watched that a running kernel and the host could both be writing.
  bool is_shared_with_kernels() const { return host_.has_exposed() || bar_.has_open_pages(); }

  bool read_kernargs(Range range, Bytes& into);
  // These prepare whatever an operation may read. Call them before it joins Work.
  void prepare_kernel(WatchedOperation& operation, const Kernel* kernel, ByteView kernargs, uint64_t work_items);
  void prepare_copy(WatchedOperation& operation, schema::Copy::Reader copy);
  // The host is about to let held-back work go, and may have written its inputs since it was submitted.
  void save_inputs_again();

  void after_finish(const Finished& finished);

  // Checks all VRAM that a finished dispatch could reach.
  void checkpoint(uint64_t operation);

 private:
  bool read_mapped(const Allocation& holder, Range range, Bytes& into);
  void add_transfers(WatchedOperation& operation, schema::Copy::Reader copy, schema::Copy::Side::Reader to,
                     schema::Copy::Side::Reader from);
  void prepare_indirect_copy(WatchedOperation& operation, schema::Copy::Reader copy);
  void give(Allocation& allocation, const WatchedOperation& operation);
  bool is_stray(uint64_t pointer);
  void give_all_pinned(const WatchedOperation& operation);  // Except buffers that copies or kernargs use.
  void release_stale_behind_pointers();
  void save_ring_data(Allocation& ring, uint64_t address);

  Log& log_;
  Work& work_;
  VramReader vram_;
  Allocations allocations_;
  ProcessSurroundings surroundings_;
  HostMemory host_{log_, allocations_, work_, surroundings_};
  StaleVram stale_{log_, vram_};
  BarGuard bar_{log_, allocations_, work_, vram_, stale_};
  Loans loans_{allocations_, host_, work_, vram_};
  DeadEndSearch dead_ends_{allocations_, host_, work_, vram_};
  RangeSet freed_vram_;
  uint64_t checks_at_free_ = 0;
};

}  // namespace hsarr::capture
