#pragma once

// Most events differ from the last one like them by a counter or an address that moved as it did before. Subtracting
// that event, word by word, turns such fields into constants, which zstd then stores in almost no space.

#include <array>
#include <vector>

#include "format/layout.h"

namespace hsarr {

// Rewrites, in place, the words of a chunk of events, each after its EventHeader.
void subtract_previous_events(std::span<uint64_t> chunk);

// The inverse. False if the headers do not fit the chunk.
bool add_previous_events(std::span<uint64_t> chunk);

}  // namespace hsarr
