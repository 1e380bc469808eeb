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
  bool is_float_arithmetic;
};

std::span<const Atomic> atomics();

// Whether the GPU leaves such memory as it is, and gives 0 for its old value.
bool is_dropped(Gpu gpu, AtomicFunction function, Grain grain);

// True of the additions of floats, and of compare-and-swap, from which compilers build them.
bool may_sum_floats(AtomicFunction function);

// Adds `prefix`_atomic_* in every size and spelling.
void add_atomics(Operations& table, const std::string& prefix, Handler execute);

}  // namespace hsarr::isa
