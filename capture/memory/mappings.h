#pragma once

// What Linux tells of this process's memory.

#include <optional>
#include <string>
#include <vector>

#include "base/range.h"

namespace hsarr::capture {

struct ProcessMapping {
  Range range;
  bool is_shared_and_writable = false;
  uint64_t offset = 0, device = 0, inode = 0;
  std::string name;
};

std::vector<ProcessMapping> process_mappings();  // Slow: a process may have thousands.

// Quick. Of a page that has been touched: false if it is the process's own, and no file's.
bool may_be_shared(uint64_t address);

}  // namespace hsarr::capture
