#pragma once

// Putting memory contents in the trace.

#include "capture/allocations.h"
#include "capture/log.h"

namespace hsarr::capture {

using Writer = schema::Write::Writer;

// What is known of who made a change. The fields are those of a Write.
struct Origin {
  Writer writer = Writer::HOST;
  bool same_look = false;
  bool unreached = false;
};

// Logs up to a block of bytes, all of which count.
void log_write(Log& log, Allocations& allocations, uint64_t address, ByteView bytes, Writer writer);

// Logs the bytes of a block that differ from `before`. Unless `exact`, unchanged bytes between them may come along.
// Returns the span from the first difference to the last.
Range log_difference(Log& log, Allocations& allocations, uint64_t address, ByteView before, ByteView after,
                     Origin origin, bool exact);

Range span_of_difference(uint64_t address, ByteView before, ByteView after);

}  // namespace hsarr::capture
