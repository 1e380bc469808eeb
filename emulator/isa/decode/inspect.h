#pragma once

// What can be said about machine code without running it.

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "emulator/isa/launch.h"

namespace hsarr::isa {

struct CodeSummary {
  size_t instructions = 0;
  std::vector<std::string> cannot_run;  // Sorted names, each once.
};

CodeSummary inspect(Processor gpu, std::span<const std::byte> code);

}  // namespace hsarr::isa
