#pragma once

// The steps whose results a GPU may give otherwise than the emulator does.

#include <optional>

#include "emulator/isa/execute/gang.h"

namespace hsarr::isa {

// Nothing for a step that gives the same on every GPU and in every run.
std::optional<Inexact::Cause> cause_of_doubt(const Instruction& step);

// Executes an approximate step so that each lane's result is rounded up or down, as its value and the
// launch's chaos decide. A result that needs no rounding stays as it is. The gang has no shorthand.
void execute_with_other_last_bits(const Instruction& step, Gang& gang);

}  // namespace hsarr::isa
