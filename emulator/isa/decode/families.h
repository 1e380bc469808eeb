#pragma once

// A decoder for each family of encodings. Each is defined in the file of its name.

#include "emulator/isa/decode/decoder.h"

namespace hsarr::isa {

Instruction decode_gfx9(Processor gpu, const InstructionWords& words, u64 pc, const Identity& identity);
Instruction decode_gfx10(Processor gpu, const InstructionWords& words, u64 pc, const Identity& identity);
Instruction decode_gfx11(Processor gpu, const InstructionWords& words, u64 pc, const Identity& identity);
Instruction decode_gfx12(Processor gpu, const InstructionWords& words, u64 pc, const Identity& identity);
// One of the two operations of a dual-issue instruction, which gfx12 encodes alike.
Instruction decode_gfx11_dual(Processor gpu, const InstructionWords& words, u64 pc, bool is_second);

}  // namespace hsarr::isa
