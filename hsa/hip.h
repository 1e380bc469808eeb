#pragma once

#include <string_view>

namespace hsarr {

// HIP and OpenCL load kernels of their own, for copies and fills, whose names start with this.
constexpr std::string_view kHipKernelPrefix = "__amd_rocclr_";
constexpr std::string_view kHipWaveSyncKernel = "__amd_rocclr_gwsInit";

}  // namespace hsarr
