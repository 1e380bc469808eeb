#pragma once

#include <cstdio>

#include "format/trace_reader.h"

namespace hsarr::analysis {

struct DumpStyle {
  bool json = false;          // JSON Lines, instead of text.
  bool data = false;          // All the stored bytes of each write and check, instead of their hash.
  bool effects_only = false;  // Without the calls that mean nothing for the work, such as queries.
};

// Prints every readable event.
void dump(TraceReader& trace, DumpStyle style, std::FILE* out);

}  // namespace hsarr::analysis
