#pragma once

// Replaying a trace in a process of its own, which a fault or a hang cannot take us down with.

#include "replay/request.h"
#include "tools/device.h"

namespace hsarr::tools {

class ReplayRunner {
 public:
  // Chooses a GPU that suits the trace, or else the emulator, set up as the trace needs.
  ReplayRunner(const std::filesystem::path& trace, const DeviceOptions& options);

  const Device& device() const { return device_; }

  // Throws Error if the trace is unreadable. Any number of threads may call these at once.
  replay::Result run(const replay::Request& request) const { return run(request, device_.environment()); }
  replay::Result run(const replay::Request& request, const Environment& environment) const;

  // A name in the device's private directory that nothing else has.
  std::filesystem::path scratch_file(std::string_view purpose) const;

 private:
  Device device_;
};

int exit_status(const replay::Result& result);

}  // namespace hsarr::tools
