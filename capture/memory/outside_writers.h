#pragma once

// Memory can change while all the program's threads stand still, and yet not by the GPU: another process may share its
// pages, and a disk or a network card may be at work for the program.

#include <chrono>

#include "capture/memory/allocations.h"

namespace hsarr::capture {

class OutsideWriters {
 public:
  bool may_write(const Allocation& allocation, uint64_t address);

 private:
  bool has_asynchronous_input();

  bool has_asynchronous_input_ = false;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::duration spent_{};  // On reading the process's mappings.
};

}  // namespace hsarr::capture
