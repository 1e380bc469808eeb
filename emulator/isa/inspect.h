#pragma once

// What can be said about machine code without running it.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "emulator/isa/dispatch.h"

namespace hsarr::isa {

// Takes "gfx90a", "gfx90a:xnack-" or "amdgcn-amd-amdhsa--gfx90a:xnack-".
std::optional<Gpu> gpu_named(std::string_view name);
std::string_view name_of(Gpu gpu);

struct CodeSummary {
  size_t instructions = 0;
  std::vector<std::string> cannot_run;  // Sorted names, each once.
};

CodeSummary inspect(Gpu gpu, std::span<const std::byte> code);

}  // namespace hsarr::isa
