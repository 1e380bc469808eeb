#pragma once

// D = A B + C on matrices that are spread over the lanes of a wave: MFMA, WMMA and their sparse forms. They work on all
// lanes whatever EXEC says, and heed neither the mode of rounding nor that of denormals.

#include "emulator/isa/execute/gang.h"

namespace hsarr::isa {

void multiply_matrices(const Instruction& in, Gang& gang);
Widths matrix_widths(const Instruction& in, unsigned wave_size);

}  // namespace hsarr::isa
