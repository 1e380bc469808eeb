#pragma once

#include "replay/request.h"

namespace hsarr::replay {

// Thrown to end a replay with a verdict.
struct Stop {
  Outcome outcome;
  Finding failure;
  bool runtime_lacking = false;
  std::optional<uint64_t> submitted;  // When the operation at fault was, in the recording.
};

inline Stop unsupported(std::string message) {
  return {Outcome::unsupported, {FindingKind::unsupported, std::move(message)}};
}

// Unsupported, though another ROCr may do. Whoever started the replayer adds that advice.
inline Stop runtime_lacks(std::string message) {
  Stop stop = unsupported(std::move(message));
  stop.runtime_lacking = true;
  return stop;
}

// What the runtime reported by itself.
struct GpuError {
  bool is_memory_fault = false;
  uint64_t address = 0;
  uint32_t status = 0;
};

}  // namespace hsarr::replay
