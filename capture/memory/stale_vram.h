#pragma once

// What new VRAM holds before anything writes it. A driver may leave other processes' bytes there, while a replay starts
// from zeros. Clearing them would hide a program's uninitialised reads, and saving them all would give away data that
// no replay needs. So the trace names each such block when it is allocated, and gets its bytes only once they matter.

#include <unordered_map>

#include "capture/log/log.h"
#include "capture/memory/allocations.h"
#include "capture/memory/vram_reader.h"

namespace hsarr::capture {

class StaleVram {
 public:
  StaleVram(Log& log, VramReader& vram) : log_(log), vram_(vram) {}

  void look_at(Range fresh);
  // Logs a block as withheld if it still is, for a trace that starts anew.
  bool restate(uint64_t address, ByteView block);
  bool is_untouched(uint64_t address, ByteView block) const;

  // These put blocks in the trace: all in a range, those that a kernel with this pointer is likely to read, and those
  // that show in what the host has read from `address`.
  void release(Range range);
  void release_near(uint64_t pointer, const Allocation& allocation);
  void release_if_seen(uint64_t address, ByteView bytes);

  void forget(Range range);  // The blocks that lie wholly within it, which are freed or overwritten.

 private:
  struct Block {
    Range range;
    Bytes bytes;
  };
  using Blocks = std::map<uint64_t, Block>;

  void withhold(uint64_t address, ByteView bytes);
  Blocks::iterator release(Blocks::iterator block);
  Blocks::iterator erase(Blocks::iterator block);

  Log& log_;
  VramReader& vram_;
  Blocks blocks_;
  std::unordered_map<uint64_t, uint64_t> by_outer_word_;  // Their first and last, which tell a copy that a kernel made.
  uint64_t withheld_bytes_ = 0;
  bool driver_leaves_any_ = false;
};

}  // namespace hsarr::capture
