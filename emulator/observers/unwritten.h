#pragma once

// Follows values that nothing wrote, bit by bit, until one decides an address or a branch, or reaches a result.

#include "emulator/observers/unwritten_memory.h"

namespace hsarr::isa {

std::unique_ptr<Search> search_unwritten(Subject subject, const DispatchFacts& facts, const Allocations& allocations,
                                         UnwrittenMemory& memory);

}  // namespace hsarr::isa
