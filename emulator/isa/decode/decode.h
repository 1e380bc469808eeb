#pragma once

#include <span>
#include <vector>

#include "emulator/isa/decode/instruction.h"

namespace hsarr::isa {

// Appends the steps of the instruction at the start of `code`: one, or more for a packed or dual-issue one. Any bytes
// decode; what is illegal, unimplemented or cut short gives a step that stops the dispatch.
void decode(Processor gpu, std::span<const std::byte> code, u64 pc, std::vector<Instruction>& steps);

}  // namespace hsarr::isa
