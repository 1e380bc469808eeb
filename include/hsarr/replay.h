#pragma once

// Replaying a trace. Link the CMake target hsarr::hsarr.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hsarr/error.h"

namespace hsarr {

// The members mean what the fields of `hsarr replay --json` do.
struct ReplayInfo {
  std::string outcome;  // match, unverified, diverged, fault, hang or unsupported
  std::string digest;
  bool reproduced = false;
  bool partial = false;  // The trace is damaged or ends before its program did, so that only a failure says anything.
  std::string message;   // Of the failure, like `dispatch`.
  std::optional<uint64_t> dispatch;
  std::string json;  // All of the fields.
};

// Replays in a process of its own, which a GPU fault cannot take the caller down with. `flags` are those of
// `hsarr replay`, such as {"--device", "emulator"}. Throws Error if they are wrong or the trace is unreadable.
[[gnu::visibility("default")]] ReplayInfo replay_trace(const std::filesystem::path& trace,
                                                       const std::vector<std::string>& flags = {});

}  // namespace hsarr
