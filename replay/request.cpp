#include "replay/request.h"

namespace hsarr::replay {

const char* name(Outcome outcome) {
  constexpr const char* kNames[] = {"match", "unverified", "diverged", "fault", "hang", "unsupported"};
  return kNames[static_cast<size_t>(outcome)];
}

const char* name(FloatType type) {
  constexpr const char* kNames[] = {"f16", "bf16", "f32", "f64"};
  return kNames[static_cast<size_t>(type)];
}

}  // namespace hsarr::replay
