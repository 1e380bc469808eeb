#pragma once

// Finds accesses outside the bytes that were allocated, outside the buffer that their pointer came from, in freed
// memory, and past the end of LDS or private memory.

#include "emulator/observers/allocations.h"
#include "emulator/observers/search.h"

namespace hsarr::isa {

std::unique_ptr<Search> search_bounds(Subject subject, const DispatchFacts& facts, const Allocations& allocations,
                                      u64 kernarg_address, std::span<const u32> kernargs);

}  // namespace hsarr::isa
