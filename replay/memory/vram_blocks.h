#pragma once

#include <deque>
#include <set>

#include "replay/runtime/context.h"

namespace hsarr::replay {

// Allocates from a pool at exactly these addresses, or throws Stop.
void allocate_at(Runtime& runtime, Live pool, Range range, uint32_t flags);

// VRAM as ROCr's own allocator lays it out: small allocations share blocks, and each pool keeps a few empty blocks,
// with the access that they were given. An overrun, a use after free or a peer then meets the same memory as in the
// recording.
class VramBlocks {
 public:
  // `stale_bytes` is Request::stale_vram.
  VramBlocks(Runtime& runtime, uint64_t stale_bytes) : runtime_(runtime), stale_bytes_(stale_bytes) {}

  // Makes the range usable, and zero. Without `shared`, it gets a block of just its own pages.
  void acquire(Range range, Live pool, uint32_t flags, bool shared);
  void release(Range range);

  bool hold(Range range) const;            // Whether one block does.
  Range block_at(uint64_t address) const;  // Empty if there is none.

  // Access is granted to a whole block, and to take it away takes an allocation that fills the block. Returns the
  // block's address, and adds to `agents` those that keep their access.
  uint64_t widen_access(Range allocation, std::vector<Live>& agents);

  // Gives up the empty blocks in the way of something else.
  void make_room(Range range);
  void free_spares();

 private:
  struct Block {
    Range range;
    Live pool;
    bool shared = false;
    size_t users = 0;
    std::set<Live> agents;
  };

  struct Pool {
    std::deque<uint64_t> empty;  // Its blocks, the oldest first.
    size_t in_use = 0;
  };

  void free(uint64_t address);

  Runtime& runtime_;
  uint64_t stale_bytes_;
  std::map<uint64_t, Block> blocks_;
  std::map<Live, Pool> pools_;  // Only shared blocks count.
};

}  // namespace hsarr::replay
