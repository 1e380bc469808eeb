#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <string>

#include "base/debug_log.h"

namespace hsarr {

constexpr const char* kNoRuntime = "ROCr (libhsa-runtime64) is not installed";
constexpr const char* kRuntimeAdvice =
    "pass --runtime with a folder such as /opt/rocm/lib, or a PyTorch wheel's torch/lib";

// Loads the ROCr that the dynamic loader finds, or else that of $ROCM_PATH or /opt/rocm. Null if there is none.
inline void* open_runtime() {
  const char* rocm = std::getenv("ROCM_PATH");
  for (const std::string& folder : {std::string(), std::string(rocm ? rocm : "/opt/rocm") + "/lib/"}) {
    if (void* library = dlopen((folder + "libhsa-runtime64.so.1").c_str(), RTLD_NOW | RTLD_GLOBAL)) return library;
    debug_log("runtime: {}", dlerror());
  }
  return nullptr;
}

}  // namespace hsarr
