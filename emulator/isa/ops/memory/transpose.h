#pragma once

// Loads that hand what neighbouring lanes have read to one another, so that a matrix arrives transposed.

#include "emulator/isa/ops/memory/move.h"

namespace hsarr::isa {

// Where an element of a lane's result was read. Both lanes are counted within the wave.
struct Provenance {
  unsigned lane, element;
};
using Transposition = Provenance (*)(unsigned lane, unsigned element);

// Each lane reads the instruction's shape, and gets as much back. In a wave of 64 on RDNA, 32 lanes read and all get
// half as much.
void load_transposed(const Instruction& in, const Gang& gang, const LaneAddresses& addresses, Route route,
                     unsigned element_bits, Transposition transposition);

Semantics transposing(Handler execute, u8 bytes);

}  // namespace hsarr::isa
