#pragma once

// The loops in which waves read what others change, as their code shows them.

#include "emulator/isa/execute/gang.h"

namespace hsarr::isa {

// Whether the load at `pc` reads a flag in a loop that does nothing else, or leads straight into such a loop. Within a
// workgroup an atomic load is the same instruction as a plain one, but a compiler would not repeat a plain one.
bool polls_flag(const Gang& gang, u64 pc);

// Whether both instructions are in one short loop with no barrier.
bool share_a_loop(const Gang& gang, u64 pc, u64 other_pc);

}  // namespace hsarr::isa
