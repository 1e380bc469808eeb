#pragma once

#include "capture/bar_guard.h"
#include "capture/host_memory.h"
#include "capture/loans.h"
#include "capture/machine.h"
#include "format/code_object.h"

namespace hsarr::capture {

// Everything about memory contents: what goes into the trace before an operation, and what is checked after it.
class Memory {
 public:
  Memory(Log& log, Work& work, const Machine& machine, const std::atomic<bool>& gpu_failed)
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
  void prepare_kernel(Operation& operation, const Kernel* kernel, ByteView kernargs);
  void prepare_copy(Operation& operation, schema::Copy::Reader copy);
  // The host is about to let held-back work go, and may have written its inputs since it was submitted.
  void save_inputs_again();

  void after_finish(const Finished& finished);

  // Checks all VRAM that a finished dispatch could reach.
  void checkpoint(uint64_t operation);

 private:
  bool read_mapped(const Allocation& holder, Range range, Bytes& into);
  void add_transfers(Operation& operation, schema::Copy::Reader copy, schema::Copy::Side::Reader to,
                     schema::Copy::Side::Reader from);
  void prepare_indirect_copy(Operation& operation, schema::Copy::Reader copy);
  bool is_stray(uint64_t pointer);
  void give_all_pinned(const Operation& operation);  // But for what copies or kernargs use.
  void release_stale_behind_pointers();
  void save_ring_data(Allocation& ring, uint64_t address);

  Log& log_;
  Work& work_;
  VramReader vram_;
  Allocations allocations_;
  HostMemory host_{log_, allocations_, work_};
  StaleVram stale_{log_, vram_};
  BarGuard bar_{log_, allocations_, work_, vram_, stale_};
  Loans loans_{allocations_, host_, work_, vram_};
  RangeSet freed_vram_;
  uint64_t checks_at_free_ = 0;
};

}  // namespace hsarr::capture
