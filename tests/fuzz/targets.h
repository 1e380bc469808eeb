#pragma once

// What is fuzzed. A target takes any bytes and returns: an Error is the only exception that it hides.

#include <filesystem>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace hsarr::fuzz {

struct Target {
  std::string_view name;
  void (*run)(ByteView input);
  std::vector<Bytes> (*seeds_from)(const std::filesystem::path& trace);
  bool takes_flat_trace = false;
};

const std::vector<Target>& targets();

void run_kernel(ByteView input);
std::vector<Bytes> kernels_in(const std::filesystem::path& trace);

}  // namespace hsarr::fuzz
