#pragma once

// What this machine has that hsarr needs, and whether recording and replaying work on it.

#include <algorithm>
#include <string>
#include <vector>

#include "engine/launch/device.h"

namespace hsarr::engine {

struct Diagnosis {
  struct Line {
    std::string label;
    std::string text;
    bool ok = true;
  };

  DeviceKind device = DeviceKind::gpu;
  std::vector<Line> lines;

  bool ok() const { return std::ranges::all_of(lines, &Line::ok); }
};

// `options` are those that the device was made with.
Diagnosis diagnose(const Device& device, const DeviceOptions& options);

std::string to_text(const Diagnosis& diagnosis);

}  // namespace hsarr::engine
