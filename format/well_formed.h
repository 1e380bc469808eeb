#pragma once

#include "base/bytes.h"

namespace hsarr {

// Whether these bytes, aligned to 8, are an event of which every field can be read, and that stands for no more than
// their size. Cap'n Proto checks a pointer only when it is followed, and would throw at whoever did that first.
bool is_well_formed_event(ByteView encoded);

// Whether it is a call with no effect and no data, with every pointer just as our builder makes it. Most events are,
// and those can be read with no further check.
bool is_plain_call(std::span<const uint64_t> encoded);

}  // namespace hsarr
