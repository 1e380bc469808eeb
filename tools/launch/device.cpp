#include "tools/launch/device.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "hsarr/error.h"

namespace hsarr::tools {
namespace {

namespace fs = std::filesystem;

// The dynamic loader and ROCr give these characters a meaning in their lists of libraries.
bool is_plain(const fs::path& path) { return path.native().find_first_of(" \t\n:;$\"\\") == std::string::npos; }

}  // namespace

const char* name(DeviceKind kind) { return kind == DeviceKind::gpu ? "gpu" : "emulator"; }

std::vector<std::string> real_gpus() {
  const int driver = open("/dev/kfd", O_RDWR | O_CLOEXEC);
  if (driver < 0) return {};
  close(driver);

  std::vector<std::string> gpus;
  for (int node = 0;; ++node) {
    std::ifstream properties(fmt::format("/sys/devices/virtual/kfd/kfd/topology/nodes/{}/properties", node));
    if (!properties) return gpus;
    std::string key;
    for (uint64_t value = 0; properties >> key >> value;) {
      if (key != "gfx_target_version" || value == 0) continue;
      gpus.push_back(fmt::format("gfx{}{:x}{:x}", value / 10000, value / 100 % 100, value % 100));
    }
  }
}

std::string amdgpu_version() {
  utsname system{};
  uname(&system);
  if (!fs::exists("/sys/module/amdgpu")) return fmt::format("no amdgpu driver in Linux {}", system.release);
  // Only AMD's own builds of the module have a version.
  std::string version = "in-tree", source_hash;
  std::ifstream("/sys/module/amdgpu/version") >> version;
  std::ifstream("/sys/module/amdgpu/srcversion") >> source_hash;
  if (!source_hash.empty()) version += fmt::format(" ({})", source_hash);
  return fmt::format("amdgpu {} in Linux {}", version, system.release);
}

DeviceKind device_or_gpu(const DeviceOptions& options) {
  const DeviceKind kind = options.kind.value_or(DeviceKind::gpu);
  if (kind == DeviceKind::gpu && real_gpus().empty()) {
    throw Error(
        "no AMD GPU was found: check that the amdgpu driver is loaded and that you may open /dev/kfd, "
        "or pass --device emulator");
  }
  return kind;
}

DeviceKind device_or_best(const DeviceOptions& options, const std::string& processor) {
  if (options.kind) return device_or_gpu(options);
  return std::ranges::count(real_gpus(), processor) > 0 ? DeviceKind::gpu : DeviceKind::emulator;
}

fs::path find_runtime_library(const fs::path& folder) {
  for (const char* file_name : {"libhsa-runtime64.so.1", "libhsa-runtime64.so"}) {
    if (std::error_code error; fs::is_regular_file(folder / file_name, error)) return fs::canonical(folder) / file_name;
  }
  throw Error(
      fmt::format("there is no libhsa-runtime64.so.1 in '{}'; name the folder that holds it, such as "
                  "/opt/rocm/lib",
                  folder.string()));
}

Device::Device(DeviceKind kind, const DeviceOptions& options) : kind_(kind), settings_(options.emulator) {
  settings_.isa = options.isa.value_or(settings_.isa);
  settings_.gpus = options.gpus.value_or(settings_.gpus);
  settings_.vram_mib = options.vram_mib.value_or(settings_.vram_mib);
  if (!options.runtime.empty()) runtime_library_ = find_runtime_library(options.runtime);
}

Device::~Device() {
  std::error_code ignored;
  if (!directory_.empty()) fs::remove_all(directory_, ignored);
}

std::string Device::driver_version() const {
  if (kind_ == DeviceKind::gpu) return amdgpu_version();
  if (!settings_.current_driver.has_value()) return "the emulator's default driver";
  return fmt::format("the emulator's {} driver", *settings_.current_driver ? "current" : "basic");
}

Environment Device::environment(const emulator::Settings& settings) const {
  Environment environment;
  if (!runtime_library_.empty()) {
    // The preload outranks a program's RPATH. The search path brings the runtime's own dependencies.
    const fs::path folder = plain_path(runtime_library_.parent_path(), "runtime");
    environment.prepend("LD_PRELOAD", folder / runtime_library_.filename());
    environment.prepend("LD_LIBRARY_PATH", folder);
  }
  if (kind_ == DeviceKind::emulator) {
    environment.prepend("LD_PRELOAD", library("libhsarr-emulator.so"));
    for (const auto& [name, value] : settings.environment()) environment.set(name, value);
  }
  if (kind_ == DeviceKind::emulator || !runtime_library_.empty()) {
    environment.prepend("ASAN_OPTIONS", "verify_asan_link_order=0");  // ASan refuses to start behind a preload.
  }
  return environment;
}

std::string Device::library(const std::string& file_name) const {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/hsarr";
  if (!fs::exists(folder / file_name)) {
    throw Error(fmt::format("'{}' is missing; build or install hsarr again", (folder / file_name).string()));
  }
  return plain_path(folder, "lib") / file_name;
}

fs::path Device::directory() const {
  std::call_once(directory_made_, [this] {
    for (const char* parent : {static_cast<const char*>(std::getenv("TMPDIR")), "/tmp", "/dev/shm"}) {
      if (!parent || parent[0] != '/' || !is_plain(parent)) continue;
      if (std::string path = fs::path(parent) / "hsarr-XXXXXX"; mkdtemp(path.data())) {
        directory_ = path;
        return;
      }
    }
    throw Error(fmt::format("cannot make a temporary directory: {}; set TMPDIR to a writable folder without spaces",
                            std::strerror(errno)));
  });
  return directory_;
}

// Links the whole folder, so that the libraries in it still find their neighbours through $ORIGIN.
fs::path Device::plain_path(const fs::path& folder, const std::string& link_name) const {
  if (is_plain(folder)) return folder;
  fs::path link = directory() / link_name;
  if (symlink(folder.c_str(), link.c_str()) != 0 && errno != EEXIST) {
    throw Error(
        fmt::format("cannot create '{}': {}; set TMPDIR to another folder", link.string(), std::strerror(errno)));
  }
  return link;
}

}  // namespace hsarr::tools
