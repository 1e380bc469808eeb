#pragma once

#include "format/event.h"
#include "format/packet.h"

namespace hsarr::analysis {

inline bool is_submission(Event event) { return event.isPacket() || event.isCopy(); }

// How a packet or a copy takes part in the ordering.
struct Submission {
  explicit Submission(Event event);

  uint64_t operation = 0;
  uint64_t queue = 0;  // 0 for a copy.
  uint64_t completion = 0;
  Gate gate;
  bool has_barrier_bit = false;
};

}  // namespace hsarr::analysis
