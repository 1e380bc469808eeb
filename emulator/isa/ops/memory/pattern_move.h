#pragma once

// The short way through a load or store: all lanes are active, their addresses follow a pattern, and the caller has
// found all the bytes in one piece of memory. Nothing is left to check for each lane.

#include "emulator/isa/execute/gang.h"

namespace hsarr::isa {

// The pattern of an instruction's address register, or null if it must go the long way.
inline const Pattern* address_pattern(const Instruction& in, const Gang& gang) {
  if (!gang.writes_whole_rows() || !in.operation->move_by_pattern) return nullptr;
  return gang.file().find_pattern(in.sources[0].index);
}

// These describe an operation that `execute` may do either way.
Semantics load_operation(Handler execute, Shape shape);
Semantics store_operation(Handler execute, Shape shape);

}  // namespace hsarr::isa
