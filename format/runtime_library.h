#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <string>

namespace hsarr {

constexpr const char* kNoRuntime = "ROCr is not installed; install libhsa-runtime64, or name its folder with --runtime";

// Loads the ROCr that the dynamic loader finds, or else that of $ROCM_PATH or /opt/rocm. Null if there is none.
inline void* open_runtime() {
  const char* rocm = std::getenv("ROCM_PATH");
  for (const std::string& folder : {std::string(), std::string(rocm ? rocm : "/opt/rocm") + "/lib/"}) {
    if (void* library = dlopen((folder + "libhsa-runtime64.so.1").c_str(), RTLD_NOW | RTLD_GLOBAL)) return library;
  }
  return nullptr;
}

}  // namespace hsarr
