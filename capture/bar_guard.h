#pragma once

// Seeing the CPU's loads and stores in VRAM, which a large BAR allows with no HSA call.
//
// Reading all of VRAM through the BAR would be far too slow. But protecting its CPU mapping costs the driver nothing,
// so its pages are kept closed. A fault opens a few; before the GPU goes on, they are compared and closed again.

#include <mutex>

#include "capture/changes.h"

namespace hsarr::capture {

class BarGuard {
 public:
  BarGuard(Log& log, Allocations& allocations, Work& work) : log_(log), allocations_(allocations), work_(work) {}

  void guard(Range range);
  void release(Range range);
  void release_all();  // Logs nothing, for when recording has failed.

  // These two need no lock. The second is safe in a signal handler, and errs towards true.
  bool covers(uint64_t address);
  bool may_cover(Range range);

  void open(uint64_t address, bool is_write);
  bool has_open_pages() const { return !open_.empty(); }
  bool close_all(Writer if_contested = Writer::HOST_OR_RUNNING);  // True if anything had changed.

  // Reads guarded or unguarded memory, leaving no mark in the trace.
  bool peek(Range range, Bytes& into);

 private:
  struct Window {
    Range range;
    Bytes before;
    bool contested = false;  // The device may be writing there too.
  };

  Log& log_;
  Allocations& allocations_;
  Work& work_;
  std::mutex guarded_mutex_;
  RangeSet guarded_;
  std::map<uint64_t, Window> open_;
};

}  // namespace hsarr::capture
