#pragma once

// Finds out whether a value that one rank read in shared memory was written by another.

#include "engine/job/touches.h"

namespace hsarr::engine {

// In the terms of the rank that wrote.
struct PeerWrite {
  size_t rank = 0;         // Its place in the job.
  uint64_t operation = 0;  // 0 for a store of the host's.
  uint64_t event = 0;
  uint64_t address = 0;
};

// For a byte as an operation last read it, or without one as it was at the event. Nothing unless a peer wrote it last.
std::optional<PeerWrite> peer_write(const Touches& touches, size_t rank, uint64_t address, uint64_t event,
                                    uint64_t operation);

}  // namespace hsarr::engine
