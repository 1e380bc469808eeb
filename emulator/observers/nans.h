#pragma once

// Follows NaNs through each workgroup, from the operation that makes one to the store that lets it out. Most are thrown
// away again: division and the maths library make them in branches that they do not take.

#include "emulator/isa/launch.h"

namespace hsarr::isa {

// A NaN that an operation made from other values, and that then reached memory.
struct NanBirth {
  Place place;
  uint64_t stored_at = 0;
};
HSARR_FIELDS(NanBirth, place, stored_at);

class NanSearch {
 public:
  Observation observation();  // For a launch that this outlives.
  const std::optional<NanBirth>& first() const { return first_; }

 private:
  std::optional<NanBirth> first_;
};

}  // namespace hsarr::isa
