#pragma once

#include <deque>
#include <set>

#include "replay/context.h"

namespace hsarr::replay {

// Allocates from a pool at exactly these addresses, or throws Stop.
void allocate_at(Runtime& runtime, Live pool, Range range, uint32_t flags);

// VRAM as ROCr's own allocator lays it out: small allocations share blocks, and a few empty blocks are kept. An overrun
// or a use after free then meets the same memory as in the recording.
class VramBlocks {
 public:
  explicit VramBlocks(Runtime& runtime) : runtime_(runtime) {}

  // Makes the range usable, and zero. Without `shared`, it gets a block of just its own pages.
  void acquire(Range range, Live pool, uint32_t flags, bool shared);
  void release(Range range);

  bool hold(Range range) const;  // Whether one block does.

  // Access is granted to a whole block. Returns its address, and adds to `agents` those that its other users need.
  uint64_t widen_access(uint64_t address, std::vector<Live>& agents);

  // Gives up the empty blocks in the way of something else.
  void make_room(Range range);

 private:
  struct Block {
    Range range;
    Live pool;
    bool shared = false;
    size_t users = 0;
    std::set<Live> agents;
  };

  void free(uint64_t address);

  Runtime& runtime_;
  std::map<uint64_t, Block> blocks_;
  std::deque<uint64_t> empty_;
  size_t shared_in_use_ = 0;
};

}  // namespace hsarr::replay
