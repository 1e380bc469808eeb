#include "engine/self_test/bug_report.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <glob.h>
#include <gnu/libc-version.h>

#include <fstream>
#include <sstream>

#include "analysis/wording.h"
#include "base/debug_log.h"
#include "hsa/rocm_variables.h"

namespace hsarr::engine {
namespace {

constexpr const char* kMachineFiles[] = {
    "/etc/os-release",
    "/proc/version",
    "/proc/self/limits",
    "/proc/sys/vm/{max_map_count,overcommit_memory}",
    "/sys/kernel/mm/transparent_hugepage/enabled",
    "/sys/module/amdgpu/parameters/{noretry,cwsr_enable,sched_policy,vm_size,vm_update_mode}",
    "/sys/devices/virtual/kfd/kfd/topology/nodes/*/{properties,mem_banks/*/properties}",
    "/sys/class/drm/renderD*/device/{vbios_version,mem_info_vis_vram_total,current_link_speed,current_link_width}",
    "/opt/rocm*/.info/version"};

std::string report_section(std::string_view title, std::string_view text) {
  return fmt::format("== {}\n{}\n", title, analysis::printable_lines(text));
}

std::string file_section(const char* path) {
  return report_section(path, (std::ostringstream() << std::ifstream(path).rdbuf()).str());
}

std::string machine_sections() {
  std::string text;
  for (const char* pattern : kMachineFiles) {
    glob_t found{};
    glob(pattern, GLOB_BRACE, nullptr, &found);
    for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) text += file_section(path);
    globfree(&found);
  }
  return text;
}

// The report goes to other people, so it takes only the variables that choose and steer the runtime.
std::string runtime_variables() {
  std::string text;
  for (const std::string& entry : Environment().entries()) {
    const std::string_view name = std::string_view(entry).substr(0, entry.find('='));
    if (is_rocm_variable(entry) || name == "HSA_TOOLS_LIB" || name == "ROCM_PATH" || name == "LD_LIBRARY_PATH" ||
        name == "LD_PRELOAD") {
      text += entry + '\n';
    }
  }
  return text;
}

}  // namespace

std::filesystem::path write_bug_report(const Diagnosis& diagnosis, std::filesystem::path path,
                                       const std::filesystem::path& usual_folder) {
  if (path.empty()) {
    std::string name = usual_folder / "hsarr-doctor-XXXXXX.txt";
    if (!File(mkstemps(name.data(), sizeof ".txt" - 1)))
      throw_errno("cannot make a file for the report; name one with -o");
    path = name;
  }
  const std::string title = fmt::format("hsarr {} on glibc {}", HSARR_VERSION, gnu_get_libc_version());
  std::string text = report_section(title, to_text(diagnosis)) + report_section("environment", runtime_variables());
  text += machine_sections();
  if (std::filesystem::is_regular_file(debug_log_path())) text += file_section(debug_log_path().c_str());
  if (!(std::ofstream(path) << text << std::flush)) {
    throw_errno(fmt::format("name another file with -o; cannot write the report to '{}'", path.string()));
  }
  return path;
}

}  // namespace hsarr::engine
