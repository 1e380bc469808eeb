#pragma once

// What a launcher can ask of the emulator. It travels in HSARR_EMULATOR_* environment variables.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace hsarr::emulator {

// In the order of isa::Gpu.
constexpr std::array<std::string_view, 7> kIsaNames{"gfx900", "gfx906",  "gfx908", "gfx90a",
                                                    "gfx942", "gfx1030", "gfx1100"};
constexpr unsigned kMaxGpus = 16;
constexpr const char* kMonitorVariable = "HSARR_EMULATOR_MONITOR";

// The product name of an emulated GPU starts with one of these.
constexpr std::string_view kPlainBrand = "Emulated ";
constexpr std::string_view kChaoticBrand = "Chaotic ";
// Under chaos, so much of each new buffer of VRAM is stale. The rest is zero, and takes no memory until it is touched.
constexpr uint64_t kStaleVramBytes = 64 << 20;

struct Settings {
  std::string isa = "gfx90a";
  unsigned gpus = 1;
  bool small_bar = false;
  unsigned threads = 0;       // That share a dispatch's workgroups; 0 is one for each CPU.
  uint64_t vram_mib = 16384;  // Of each GPU.
  // Shared virtual memory, exception events, 64-bit doorbells and XNACK. Unset, it is on if the process needs it.
  std::optional<bool> current_driver;
  // Keeps GPU code out of the rest of the process's memory, which XNACK would open to it.
  bool only_mapped_memory = false;
  // A seed for doing what hardware may: stale bytes, another order of waves, and other last bits.
  std::optional<uint64_t> chaos;
  // Lets kernels go on past every other missing page, which shows whether one of their waves could fault on this one.
  std::optional<uint64_t> only_faulting_page;

  std::string report;  // The file that takes the records of report.h. With none, problems go to standard error.
  bool report_accesses = false;
  bool report_nans = false;
  std::string probes;  // A file from save_probes(). With one, each dispatch gets a Receipt in the report.
  int monitor = -1;    // An inherited socket that takes the orders of base/motion.h.

  // Throws Error if a variable is out of range.
  static Settings from_environment();
  std::map<std::string, std::string> environment() const;
};

}  // namespace hsarr::emulator
