#pragma once

// Replaying a trace in a process of its own, which a fault or a hang cannot take us down with.

#include <atomic>
#include <functional>

#include "emulator/report.h"
#include "replay/request.h"
#include "tools/launch/device.h"

namespace hsarr::tools {

class ReplayRunner {
 public:
  // Chooses a GPU that suits the trace, or else the emulator, set up as the trace needs.
  ReplayRunner(const std::filesystem::path& trace, const DeviceOptions& options);

  const Device& device() const { return device_; }

  // Throws Error if the trace is unreadable. Any number of threads may call these at once.
  replay::Result run(const replay::Request& request) const { return run(request, device_.settings()); }
  replay::Result run(const replay::Request& request, const emulator::Settings& settings) const;

  // Also records the replay, with checkpoints.
  replay::Result record(const replay::Request& request, const emulator::Settings& settings,
                        const std::filesystem::path& output) const;

  // A name in the device's private directory that nothing else has.
  std::filesystem::path scratch_file(std::string_view purpose) const;

 private:
  explicit ReplayRunner(const DeviceOptions& options);

  replay::Result run_once(replay::Request request, const Environment& environment) const;
  template <typename Attempt>
  replay::Result under_fitting_runtime(const replay::Request& request, const emulator::Settings& settings,
                                       Attempt attempt) const;
  replay::Result run_after_originals(replay::Request request, const Environment& environment) const;

  Device device_;
  mutable std::atomic<uint64_t> files_ = 0;
};

// Passes each record of an emulator's report to `take`, and removes the file.
void consume_report(const std::filesystem::path& report, const std::function<void(emulator::Record&)>& take);

// The same replay of the trace's own kernels, with nothing to look out for or to save.
replay::Request bare_request(const replay::Request& request);

}  // namespace hsarr::tools
