#pragma once

// All that `hsarr replay` and the public API do to reach a verdict on a trace.

#include "engine/replay/investigation.h"
#include "engine/replay/report.h"

namespace hsarr::engine {

struct ReplayOptions {
  DeviceOptions device;
  replay::Request request;
  JobOptions job;
  std::filesystem::path output;
  std::filesystem::path good_runtime;
  Checks checks;
  std::optional<uint64_t> repeat;
};

struct ReplayVerdict {
  replay::Result result;  // Of the first replay that failed, or else the last.
  DeviceKind device = DeviceKind::gpu;
  std::optional<Repeats> repeats;
};

// Throws Error for unreadable input.
ReplayVerdict judge_trace(ReplayOptions options);

nlohmann::ordered_json to_json(const ReplayVerdict& verdict);

}  // namespace hsarr::engine
