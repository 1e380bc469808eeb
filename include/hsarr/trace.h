#pragma once

// Reading a trace. Link the CMake target hsarr::hsarr.

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "hsarr/error.h"

namespace hsarr {

struct DispatchInfo {
  uint64_t number = 0;  // From 0, in trace order.
  std::string kernel;
  std::array<uint32_t, 3> grid{};  // In work-items.
  std::array<uint32_t, 3> workgroup{};
  std::vector<uint8_t> kernargs;
};

struct TraceInfo {
  uint32_t format_version = 0;
  bool complete = false;  // False if the file is damaged, or its recorder was killed.
  uint64_t events = 0;
  uint64_t dispatches = 0;
};

// Calls `visit` for each dispatch, as far as the file is readable. Throws Error if it is no trace.
[[gnu::visibility("default")]] TraceInfo read_trace(const std::filesystem::path& trace,
                                                    const std::function<void(const DispatchInfo&)>& visit = {});

}  // namespace hsarr
