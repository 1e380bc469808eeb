#pragma once

#include "emulator/isa/launch.h"
#include "emulator/isa/numbers.h"

namespace hsarr::isa {

// Thrown to end the dispatch at the current instruction.
struct Fault {
  static constexpr unsigned kFirstActive = ~0U;
  Stop::Kind kind;
  unsigned thread = kFirstActive;  // In the workgroup.
  u64 address = 0;
  bool is_write = false;
  u32 trap_id = 0;
};

}  // namespace hsarr::isa
