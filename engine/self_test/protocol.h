#pragma once

// What hsarr and its self-test program agree on. The program prints what it finds, a "label: text" to a line, and the
// reason for a failure on its standard error.

#include <array>
#include <string_view>

namespace hsarr::self_test {

constexpr int kExitRuntimeLacking = 3;  // There is no ROCr, or it sees no GPU.
constexpr std::string_view kVersionLabel = "version";
constexpr std::string_view kGpuLabel = "gpu";

// What hsarr assumes of hardware, as in docs/architecture.md. Given one of these, the program tests that alone.
constexpr std::array<std::string_view, 6> kAssumptions{"placement", "protection", "barrier",
                                                       "zeroed",    "coherence",  "bar-speed"};

}  // namespace hsarr::self_test
