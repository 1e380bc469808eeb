#pragma once

// Replaying a trace from start to end, on the device and under the runtime that suit it.

#include <atomic>

#include "engine/job/ranks.h"
#include "engine/replay/session.h"

namespace hsarr::engine {

class ReplayRunner {
 public:
  // Chooses a GPU that suits the trace, or else the emulator, set up as the trace needs.
  ReplayRunner(const std::filesystem::path& trace, const DeviceOptions& options);
  ReplayRunner(const replay::Request& request, const DeviceOptions& options);  // Its peers count too.

  const Device& device() const { return device_; }

  // Throws Error if the trace is unreadable. Any number of threads may call these at once. A request's peers play
  // along, with the device's own settings.
  replay::Result run(const replay::Request& request) const { return run(request, device_.settings()).result; }
  ReplayOutput run(const replay::Request& request, const emulator::Settings& settings, TapeSink* tapes = nullptr) const;

  // Each rank of a job with a setup of its own.
  std::vector<ReplayOutput> run_all(std::vector<ReplaySetup> setups) const;

  // Also records the replay, with checkpoints.
  ReplayOutput record(ReplaySetup setup, const std::filesystem::path& output) const;

  // A name in the device's private directory that nothing else has.
  std::filesystem::path scratch_file(std::string_view purpose) const;

 private:
  explicit ReplayRunner(const DeviceOptions& options);

  std::vector<ReplayOutput> run_after_originals(std::vector<ReplaySetup> setups) const;
  template <typename Attempt>
  std::vector<ReplayOutput> under_fitting_runtime(const std::string& trace, Attempt attempt) const;

  Device device_;
  mutable std::atomic<uint64_t> files_ = 0;
};

// The same replay of the trace's own kernels, with nothing to look out for or to save.
replay::Request bare_request(const replay::Request& request);

}  // namespace hsarr::engine
