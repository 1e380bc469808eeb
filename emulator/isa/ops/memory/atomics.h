#pragma once

// What each atomic does to a value, in whatever memory.

#include <span>
#include <string_view>

#include "emulator/isa/operation.h"

namespace hsarr::isa {

struct Atomic {
  std::string_view names;      // What follows "_atomic_" in its spellings.
  std::string_view lds_names;  // What follows "ds_". A * marks where the returning form has "_rtn".
  u8 bytes;
  AtomicFunction function;
};

std::span<const Atomic> atomics();

// Adds `prefix`_atomic_* in every size and spelling.
void add_atomics(Operations& table, const std::string& prefix, Handler execute);

}  // namespace hsarr::isa
