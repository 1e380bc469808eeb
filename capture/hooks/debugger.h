#pragma once

// A debugger stops the program at every SIGSEGV, before any handler sees it. So once there is one, capture takes no
// more faults of its own.

#include <chrono>

#include "base/file.h"

namespace hsarr::capture {

// If set to 1, capture behaves as if there were no debugger, and its user lets the faults pass.
constexpr const char* kKeepGuardVariable = "HSARR_KEEP_GUARD";

class DebuggerWatch {
 public:
  DebuggerWatch();

  // True once, when a debugger is first seen. Looks no more than twenty times a second.
  bool has_just_attached();

 private:
  File status_;  // Stays open, so that no descriptor comes and goes behind the program's back.
  std::chrono::steady_clock::time_point next_look_;
  long tracer_ = 0;
};

}  // namespace hsarr::capture
