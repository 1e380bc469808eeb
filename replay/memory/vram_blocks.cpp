#include "replay/memory/vram_blocks.h"

#include <fmt/core.h>

#include "base/debug_log.h"
#include "replay/memory/placement.h"

namespace hsarr::replay {

void allocate_at(Runtime& runtime, Live pool, Range range, uint32_t flags) {
  constexpr auto kAllocate = hsa_amd_memory_pool_allocate;
  const Placement placement(range);
  uint64_t address = 0;
  uint32_t status = runtime.status_of(kAllocate, pool, range.size(), flags, &address);
  // An older runtime knows no flags.
  if (status == HSA_STATUS_ERROR_INVALID_ARGUMENT)
    status = runtime.status_of(kAllocate, pool, range.size(), 0, &address);
  if (status != 0 || address != range.begin) {
    debug_log("replay: allocating {} bytes for {:#x} from the pool {:#x}, with the flags {:#x}, gives {} and {:#x}",
              range.size(), range.begin, as_word(pool), flags, status_name(status), address);
  }
  if (status == HSA_STATUS_ERROR_INVALID_ALLOCATION) status = HSA_STATUS_ERROR_OUT_OF_RESOURCES;  // Too large.
  if (status != 0) throw Runtime::failed(kAllocate, status);
  if (address != range.begin) {
    throw unsupported(fmt::format("this runtime did not place {} bytes at {:#x}, where the trace needs them",
                                  range.size(), range.begin));
  }
}

void VramBlocks::acquire(Range range, Live pool, uint32_t flags, bool shared) {
  Block* block = find_containing(blocks_, range.begin);
  if (block && block->range.contains(range) && block->shared && shared && (block->pool == pool || block->users != 0)) {
    if (block->users++ == 0) {
      std::erase(pools_[pool].empty, block->range.begin);
      ++pools_[pool].in_use;
    }
    runtime_.require(hsa_amd_memory_fill, range.begin, 0, range.widened(kPageSize).size() / 4);
    return;
  }
  const Range whole = range.widened(shared ? kVramBlock : kPageSize);
  make_room(whole);
  allocate_at(runtime_, pool, whole, flags);
  shared = shared && whole.size() == kVramBlock;
  blocks_[whole.begin] = {whole, pool, shared, 1};
  pools_[pool].in_use += shared;
  const uint64_t stale = std::min(whole.size(), stale_bytes_);
  if (stale != 0) runtime_.require(hsa_amd_memory_fill, whole.begin, 0, stale / 4);
}

void VramBlocks::release(Range range) {
  Block* block = find_containing(blocks_, range.begin);
  if (!block || --block->users != 0) return;
  if (!block->shared) return free(block->range.begin);
  Pool& pool = pools_[block->pool];
  --pool.in_use;
  pool.empty.push_back(block->range.begin);
  while (pool.empty.size() > std::max<size_t>(1, 2 * pool.in_use)) free(pool.empty.front());
}

bool VramBlocks::hold(Range range) const {
  return !block_at(range.begin).empty() && block_at(range.begin).contains(range);
}

Range VramBlocks::block_at(uint64_t address) const {
  const Block* block = find_containing(blocks_, address);
  return block ? block->range : Range();
}

uint64_t VramBlocks::widen_access(Range allocation, std::vector<Live>& agents) {
  Block* block = find_containing(blocks_, allocation.begin);
  if (!block) return allocation.begin;
  if (allocation.widened(kPageSize) == block->range) block->agents.clear();
  block->agents.insert(agents.begin(), agents.end());
  agents.assign(block->agents.begin(), block->agents.end());
  return block->range.begin;
}

void VramBlocks::make_room(Range range) {
  for (auto next = first_ending_after(blocks_, range.begin); next != blocks_.end() && next->first < range.end;) {
    const Block& block = (next++)->second;
    if (block.users != 0) {
      throw unsupported(
          fmt::format("the trace's memory at {:#x} overlaps a block of VRAM that is in use", range.begin));
    }
    free(block.range.begin);
  }
}

void VramBlocks::free_spares() {
  for (const auto& [handle, pool] : pools_) {
    while (!pool.empty.empty()) free(pool.empty.front());
  }
}

void VramBlocks::free(uint64_t address) {
  std::erase(pools_[blocks_.at(address).pool].empty, address);
  blocks_.erase(address);
  runtime_.require(hsa_amd_memory_pool_free, address);
}

}  // namespace hsarr::replay
