#pragma once

// Putting memory contents in the trace.

#include "capture/log/memory_log.h"
#include "capture/memory/allocations.h"

namespace hsarr::capture {

// Logs up to a block of bytes, all of which count.
void log_write(MemoryLog& log, Allocations& allocations, uint64_t address, ByteView bytes, Writer writer);

// Logs the bytes of a block that differ from `before`. Unless `exact`, unchanged bytes between them may come along.
// Returns the span from the first difference to the last.
Range log_difference(MemoryLog& log, Allocations& allocations, uint64_t address, ByteView before, ByteView after,
                     Origin origin, bool exact);

Range span_of_difference(uint64_t address, ByteView before, ByteView after);

}  // namespace hsarr::capture
