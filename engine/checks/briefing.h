#pragma once

// What the emulator must be told of a trace, to check its kernels.

#include "emulator/settings.h"
#include "format/trace_reader.h"

namespace hsarr::engine {

// A kernel is given the same pointer as before, but its buffer has been freed, and one with another use has the
// address.
struct StalePointer {
  uint64_t operation = 0;
  uint64_t pointer = 0;
  uint64_t earlier_dispatch = 0;
  uint64_t freeing_event = 0;
};

struct Briefing {
  isa::CheckRequest request;  // It asks which instruction writes through each stale pointer.
  std::vector<StalePointer> stale_pointers;
  std::vector<std::string> notes;
  bool has_unfinished_work = false;
};

Briefing brief(TraceReader& trace, const isa::Checks& checks);

}  // namespace hsarr::engine
