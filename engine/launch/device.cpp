#include "engine/launch/device.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "base/debug_log.h"
#include "hsa/visible_gpus.h"
#include "hsarr/error.h"

namespace hsarr::engine {
namespace {

namespace fs = std::filesystem;

constexpr const char* kBundledRuntime = "rocr/libhsa-runtime64.so.1";  // Only scripts/package puts one there.

// The dynamic loader and ROCr give these characters a meaning in their lists of libraries.
bool is_plain(const fs::path& path) { return path.native().find_first_of(" \t\n:;$\"\\") == std::string::npos; }

// Beside the folder of the program or the library that this code is in.
fs::path private_folder() {
  Dl_info symbol{};
  link_map* object = nullptr;
  dladdr1(reinterpret_cast<void*>(&private_folder), &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const fs::path file = *object->l_name == '\0' ? fs::read_symlink("/proc/self/exe") : fs::canonical(object->l_name);
  return file.parent_path().parent_path() / "lib/hsarr";
}

// The major and minor number at the start of a text such as "1.14.0-local-build". Zeros if there are none.
std::pair<unsigned, unsigned> version_in(const std::string& text) {
  std::pair<unsigned, unsigned> version;
  char dot = 0;
  std::istringstream(text) >> version.first >> dot >> version.second;
  return version;
}

// A GPU runs the code of another stepping, or from gfx11 on of its whole family, unless its waves start otherwise.
bool can_pose(const std::string& gpu, const std::string& processor) {
  const Target *own = find_target(gpu), *posed = find_target(processor);
  if (own && posed && own->family >= Family::gfx11) return own->family == posed->family;
  const bool packs_ids = own && own->packs_thread_ids(), would_pack_ids = posed && posed->packs_thread_ids();
  return (!packs_ids || would_pack_ids) && gpu.substr(0, gpu.size() - 1) == processor.substr(0, processor.size() - 1);
}

}  // namespace

const char* name(DeviceKind kind) { return kind == DeviceKind::gpu ? "gpu" : "emulator"; }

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
  if (kind == DeviceKind::gpu && driver_gpus().empty()) {
    throw Error(
        "no AMD GPU was found: check that the amdgpu driver is loaded and that you may open /dev/kfd, "
        "or pass --device emulator");
  }
  return kind;
}

std::string override_for(const std::vector<std::string>& gpus, const std::string& processor,
                         const std::string& recorded_override) {
  const bool fits = std::ranges::count(gpus, processor) == 0 &&
                    processor_of_version(recorded_override.c_str()) == processor &&
                    std::ranges::any_of(gpus, [&](const std::string& gpu) { return can_pose(gpu, processor); });
  return fits ? recorded_override : "";
}

DeviceKind device_or_best(const DeviceOptions& options, const std::string& processor) {
  if (options.kind) return device_or_gpu(options);
  const bool has_one = !options.gfx_override.empty() || std::ranges::count(visible_processors(), processor) > 0;
  return has_one ? DeviceKind::gpu : DeviceKind::emulator;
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

Device::Device(DeviceKind kind, const DeviceOptions& options)
    : on_headway(options.on_headway),
      kind_(kind),
      settings_(options.emulator),
      gfx_override_(options.gfx_override),
      gpu_lists_apply_(kind == DeviceKind::gpu || options.gpus) {
  settings_.isa = options.isa.value_or(settings_.isa);
  settings_.gpus = options.gpus.value_or(settings_.gpus);
  settings_.vram_mib = options.vram_mib.value_or(settings_.vram_mib);
  if (!options.runtime.empty()) runtime_library_ = find_runtime_library(options.runtime);
  debug_log("launch: the device is the {}, under {}", name(kind),
            runtime_library_.empty() ? "the usual ROCr" : runtime_library_.string());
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

uint64_t Device::stale_vram() const {
  if (kind_ == DeviceKind::gpu) return UINT64_MAX;
  return settings_.chaos ? emulator::kStaleVramBytes : 0;
}

bool Device::switch_to_bundled_runtime(const std::string& lacking_version) const {
  const fs::path bundled = private_folder() / kBundledRuntime;
  if (!runtime_library_.empty() || !fs::exists(bundled)) return false;
  // What a newer ROCr lacks is a regression, which an older one must not cover up.
  const std::string file_name = fs::canonical(bundled).filename();
  if (version_in(lacking_version) > version_in(file_name.substr(file_name.find(".so.") + 4))) return false;
  debug_log("launch: switching to {}", bundled.string());
  uses_bundled_runtime_ = true;
  return true;
}

Environment Device::own_environment() const {
  Environment environment =
      environment_under(uses_bundled_runtime_ ? private_folder() / kBundledRuntime : runtime_library_);
  // The user's own setting is meant for their real GPU.
  if (kind_ == DeviceKind::emulator) environment.unset(kGfxOverride);
  if (!gfx_override_.empty()) environment.set(kGfxOverride, gfx_override_);
  if (!gpu_lists_apply_) {
    environment.unset(kRuntimeGpuList);
    for (const char* variable : kHipGpuLists) environment.unset(variable);
  }
  return environment;
}

Environment Device::environment_under(const fs::path& runtime) const {
  Environment environment;
  if (!runtime.empty()) {
    // The preload outranks a program's RPATH. The search path brings the runtime's own dependencies.
    const fs::path folder = plain_path(runtime.parent_path(), "runtime");
    environment.prepend("LD_PRELOAD", folder / runtime.filename());
    environment.prepend("LD_LIBRARY_PATH", folder);
  }
  if (kind_ == DeviceKind::emulator) {
    environment.prepend("LD_PRELOAD", library("libhsarr-emulator.so"));
    for (const auto& [name, value] : settings_.environment()) environment.set(name, value);
  }
  if (kind_ == DeviceKind::emulator || !runtime.empty()) {
    environment.prepend("ASAN_OPTIONS", "verify_asan_link_order=0");  // ASan refuses to start behind a preload.
  }
  return environment;
}

std::string Device::library(const std::string& file_name) const {
  const fs::path folder = private_folder();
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

File Device::nameless_file() const { return nameless_file_in(directory()); }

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

}  // namespace hsarr::engine
