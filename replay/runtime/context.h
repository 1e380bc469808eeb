#pragma once

#include "replay/runtime/device_lookout.h"
#include "replay/runtime/machine.h"
#include "replay/runtime/playback.h"

namespace hsarr::replay {

// What the parts of a replay that call the runtime work with.
struct Context : Playback {
  using Playback::Playback;

  Runtime runtime;
  DeviceLookout lookout{request.monitor, runtime};
  Machine machine{runtime};
  Handles handles;
  std::unordered_map<uint64_t, std::shared_ptr<std::string>> kernel_names;  // By kernel object; a cache.
};

}  // namespace hsarr::replay
