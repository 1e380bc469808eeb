#pragma once

#include <dlfcn.h>

#include <atomic>

#include "capture/preload/preload.h"

#define HSARR_EXPORT extern "C" __attribute__((visibility("default")))

// The C library's function of this name. This library has no C++ runtime, so the static takes no lock.
#define HSARR_NEXT(name)                                      \
  [] {                                                        \
    static std::atomic<void*> found;                          \
    if (!found) found = dlsym(RTLD_NEXT, #name);              \
    return reinterpret_cast<decltype(&::name)>(found.load()); \
  }()

namespace hsarr::preload {

inline std::atomic<const Guard*> installed_guard;

}  // namespace hsarr::preload
