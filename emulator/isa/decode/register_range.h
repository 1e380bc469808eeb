#pragma once

// Vector registers that M0 displaces, or that lie beyond a wave's allocation.

#include "emulator/isa/decode/instruction.h"

namespace hsarr::isa {

// One more than the highest register that a step names. Accumulators do not count.
unsigned vector_registers_needed(const Instruction& step);

// Between s_set_gpr_idx_on and _off, M0 says which operands of vector instructions are displaced, and how far.
Instruction with_indexed_registers(const Instruction& plain, u32 m0);

// A source that is out of range reads v0 instead. If the result is, the step does nothing.
Instruction within_allocation(const Instruction& plain, unsigned allocated);

}  // namespace hsarr::isa
