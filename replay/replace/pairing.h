#pragma once

// Which of a file's kernels stands for which of a trace's. A name does not settle that: JIT compilers use one for many
// kernels, and each source file may have a static kernel of it.

#include <optional>

#include "hsa/code_object.h"

namespace hsarr::replay {

// What tells a code object from its relatives.
struct CodeOutline {
  CodeOutline(ByteView elf, const CodeObject& code);

  Hash file;
  size_t kernels = 0;
  std::map<std::string, Hash> symbols;  // The code of each kernel, and the initial value of each variable.

  size_t likeness_to(const CodeOutline& other) const;  // Counts the names that both have, twice if they mean the same.
};

// A variable's bytes as the file gives them, before any relocation.
Bytes initial_value(ByteView elf, const CodeObject& code, const CodeSymbol& variable);

struct Partner {
  std::optional<size_t> module;
  bool is_ambiguous = false;  // The module would suit another original as well, or another module this one.
};

// For each of `originals`, the one of `modules` whose symbol of this name stands for its own. The likest pair first:
// equal files, then equal symbols, then those with the most other symbols in common. Null originals take no part.
std::vector<Partner> pair_by(const std::string& symbol, std::span<const CodeOutline* const> originals,
                             std::span<const CodeOutline* const> modules);

// Whether the arguments that were recorded for `original` mean the same to `replacement`.
bool takes_same_arguments(const Kernel& original, const Kernel& replacement);

}  // namespace hsarr::replay
