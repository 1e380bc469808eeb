#pragma once

// What each atomic does to a value, in whatever memory.

#include <span>
#include <string_view>

#include "emulator/isa/decode/semantics.h"
#include "emulator/isa/launch.h"

namespace hsarr::isa {

struct Atomic {
  std::string_view names;      // What follows "_atomic_" in its spellings.
  std::string_view lds_names;  // What follows "ds_". A * marks where the returning form has "_rtn".
  u8 bytes;
  AtomicFunction function;
  AtomicLoop loop;  // Null unless it works on 32 bits.
  bool is_float_arithmetic;

  u32 traits() const;
};

std::span<const Atomic> atomics();

// Whether the GPU leaves such memory as it is, and gives 0 for its old value.
bool is_dropped(Processor gpu, AtomicFunction function, Grain grain);

// Adds `prefix`_atomic_* in every size and spelling.
void add_atomics(SemanticsTable& table, const std::string& prefix, Handler execute, u32 traits = 0);

}  // namespace hsarr::isa
