#pragma once

// Seeing the CPU's loads and stores in VRAM, which a large BAR allows with no HSA call.
//
// Reading all of VRAM through the BAR would be far too slow. But protecting its CPU mapping costs the driver nothing,
// so its pages are kept closed. A fault opens a few; before the GPU goes on, they are compared and closed again.

#include <mutex>

#include "capture/log/log.h"
#include "capture/memory/changes.h"
#include "capture/memory/stale_vram.h"

namespace hsarr::capture {

class BarGuard {
 public:
  BarGuard(Log& log, Allocations& allocations, Work& work, VramReader& vram, StaleVram& stale)
      : log_(log), allocations_(allocations), work_(work), vram_(vram), stale_(stale) {}

  void guard(Range range);
  void release(Range range);
  void release_all();  // Logs nothing, for when recording has failed.

  // Does without faults from now on. Small buffers are compared each time, and stores to the others go unseen.
  void lift();

  // These two need no lock. The second is safe in a signal handler, and errs towards true.
  bool covers(uint64_t address);
  bool may_cover(Range range);

  bool open(uint64_t address, bool is_write);  // True if work in flight, or another process, may use the page.
  void note_stored(Range range);               // The CPU may have stored there, whether or not anything changed.
  bool has_open_pages() const { return !open_.empty() || !always_open_.empty(); }
  bool has_open_shared_pages() const;
  bool close_all(Writer if_contested = Writer::HOST_OR_RUNNING);  // True if anything had changed.

  // Reads guarded or unguarded VRAM, leaving no mark in the trace. Later loads from those pages may go unseen.
  bool peek(Range range, Bytes& into);

 private:
  struct Window {
    Range range;
    Bytes before;               // Empty if nobody but the host can have written there, so that all of it is input.
    bool contested = false;     // The device may be writing there too, or has since the last check.
    bool is_read_only = false;  // Whatever changes there is another process's doing.
  };

  bool read(Range range, Bytes& into);
  bool log_changes(Window& window, Writer writer);
  void check(const Window& window, const Allocation& allocation);
  void keep_open(Range range);
  bool compare_always_open(Writer if_contested);

  Log& log_;
  Allocations& allocations_;
  Work& work_;
  VramReader& vram_;
  StaleVram& stale_;
  std::mutex guarded_mutex_;
  RangeSet guarded_;
  RangeSet readable_;  // Guarded against stores only.
  std::map<uint64_t, Window> open_;
  uint64_t faults_ = 0;
  bool look_has_unknown_ = false;  // The last write of this close_all() was of unknown writer.
  bool lifted_ = false;
  std::map<uint64_t, Window> always_open_;
};

}  // namespace hsarr::capture
