#pragma once

#include <filesystem>

#include "analysis/reduce/supplies.h"

namespace hsarr::analysis {

// Writes a CMake project that does the trace's work with ROCr alone, in the order of a serial replay. Returns how many
// checks it lacks because the trace has only their hash. Throws Unsupported for images and for vendor packets.
uint64_t write_reproducer(TraceReader& trace, const Supplies& supplies, const std::filesystem::path& directory);

}  // namespace hsarr::analysis
