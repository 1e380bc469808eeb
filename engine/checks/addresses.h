#pragma once

// Addresses that a kernel should not have used, in words.

#include "analysis/decode/operation_facts.h"
#include "emulator/report.h"

namespace hsarr::engine {

// Gives the finding its address, and the buffer that holds or held it.
void place_address(Finding& finding, const TraceState& state, uint64_t address);

// "0x7f..., which is arg0 + 4096, 0 bytes past the end of the 4096-byte device buffer at ...". With no pointer it goes
// by the nearest buffer. The finding gets the argument and the offset too.
std::string relate_address(Finding& finding, const analysis::OperationFacts& facts, uint64_t address,
                           const std::optional<isa::Pointer>& pointer);

// A clause, if the address is a multiple of 2^32 away from the pointer's buffer, or with no pointer from an argument's.
std::optional<std::string> overflow_in(const analysis::OperationFacts& facts, uint64_t address,
                                       const std::optional<isa::Pointer>& pointer);

// The event that freed the buffer that the address or the pointer was in, if it is gone.
std::optional<uint64_t> freeing_event(const TraceState& state, uint64_t address,
                                      const std::optional<isa::Pointer>& pointer);
// For each of these events, its host stack.
std::map<uint64_t, std::vector<std::string>> stacks_of_frees(TraceReader& trace, const std::set<uint64_t>& events);

}  // namespace hsarr::engine
