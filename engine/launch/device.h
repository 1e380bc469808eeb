#pragma once

// Where GPU work runs: on a real GPU or the emulator, and under which ROCr.

#include <atomic>
#include <filesystem>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/process.h"
#include "emulator/settings.h"

namespace hsarr::engine {

enum class DeviceKind { gpu, emulator };

const char* name(DeviceKind kind);

constexpr uint64_t kLeastVramMib = 16;
constexpr uint64_t kMostVramMib = 1 << 20;

struct DeviceOptions {
  std::optional<DeviceKind> kind;
  std::filesystem::path runtime;
  // Apart from `emulator`, because a trace supplies what the user leaves open.
  std::optional<std::string> isa;
  std::optional<unsigned> gpus;
  std::optional<uint64_t> vram_mib;
  std::string gfx_override;  // For HSA_OVERRIDE_GFX_VERSION, if the GPU must pose as another.
  emulator::Settings emulator;
  std::function<void(const std::string&)> on_notice;  // For what the user should hear of at once. It may be empty.
  // The same for how many of a replay's dispatches have finished, and how long the rest may take.
  std::function<void(uint64_t finished, uint64_t dispatches, double seconds_left)> on_headway;
};

// The kernel driver that is loaded now, whichever is installed.
std::string amdgpu_version();

// The device asked for, or else a real GPU: a driver that failed to load must not look like a pass. Throws Error if
// that takes a GPU and there is none.
DeviceKind device_or_gpu(const DeviceOptions& options);

// The recorded value of HSA_OVERRIDE_GFX_VERSION, if it takes that to make one of these GPUs the recorded processor.
// Otherwise empty.
std::string override_for(const std::vector<std::string>& gpus, const std::string& processor,
                         const std::string& recorded_override);

// The device asked for, or else a real GPU with this processor, or else the emulator.
DeviceKind device_or_best(const DeviceOptions& options, const std::string& processor);

// The ROCr in this folder. Throws Error if there is none.
std::filesystem::path find_runtime_library(const std::filesystem::path& folder);

// Prepares the children that use one device. It must outlive them. Any thread may use it.
class Device {
 public:
  // Throws Error if --runtime holds no ROCr.
  Device(DeviceKind kind, const DeviceOptions& options);
  ~Device();

  DeviceKind kind() const { return kind_; }
  const emulator::Settings& settings() const { return settings_; }

  const decltype(DeviceOptions::on_headway) on_headway;

  std::string driver_version() const;
  uint64_t stale_vram() const;  // How many of a new buffer's first bytes may not be zero.

  // For the user's program, which keeps its own ROCr unless --runtime names another.
  Environment environment() const { return environment_under(runtime_library_); }
  Environment own_environment() const;  // For the replayer and the self-test.

  // Gives hsarr's own programs the ROCr that came with it from now on, since the machine's, of this version, lacks
  // something; the version is empty if it has none. False if there is no such ROCr, or --runtime chose another.
  bool switch_to_bundled_runtime(const std::string& lacking_version) const;
  bool uses_bundled_runtime() const { return uses_bundled_runtime_; }

  // A path to one of hsarr's own libraries that is safe in LD_PRELOAD and HSA_TOOLS_LIB, which split at spaces.
  std::string library(const std::string& file_name) const;

  // A private directory, made when first needed and removed with this object.
  std::filesystem::path directory() const;
  File nameless_file() const;  // An empty one there, which goes when it is closed.

 private:
  Environment environment_under(const std::filesystem::path& runtime) const;
  std::filesystem::path plain_path(const std::filesystem::path& folder, const std::string& link_name) const;

  DeviceKind kind_;
  emulator::Settings settings_;
  std::string gfx_override_;
  bool gpu_lists_apply_;  // HIP_VISIBLE_DEVICES and its kin mean real GPUs, unless --gpus asks for emulated ones.
  std::filesystem::path runtime_library_;
  mutable std::atomic<bool> uses_bundled_runtime_ = false;
  mutable std::once_flag directory_made_;
  mutable std::filesystem::path directory_;
};

}  // namespace hsarr::engine
