#pragma once

#include <unordered_map>

#include "format/event.h"

namespace hsarr::analysis {

struct MemoryUse {
  uint64_t buffers = 0;
  uint64_t host_bytes = 0;
  uint64_t device_bytes = 0;

  uint64_t bytes() const { return host_bytes + device_bytes; }
};

// How much memory the program holds.
class LiveMemory {
 public:
  bool apply(Event event);  // True if the use may have changed.

  const MemoryUse& use() const { return use_; }

 private:
  void release(uint64_t address);

  MemoryUse use_;
  std::unordered_map<uint64_t, MemoryUse> allocations_;
};

}  // namespace hsarr::analysis
