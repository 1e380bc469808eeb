#pragma once

// What a launcher can ask of the emulator. A program's processes inherit it in HSARR_EMULATOR_* variables. The
// replayer's emulator has a connection to the engine instead, and asks over that.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/range.h"
#include "base/receipt.h"
#include "emulator/observers/facts.h"
#include "hsa/targets.h"

namespace hsarr::emulator {

constexpr unsigned kMaxGpus = 16;
constexpr const char* kConnectionVariable = "HSARR_EMULATOR_CONNECTION";  // Holds its descriptor.

// The product name of an emulated GPU starts with one of these.
constexpr std::string_view kPlainBrand = "Emulated ";
constexpr std::string_view kChaoticBrand = "Chaotic ";
// Under chaos, so much of each new buffer of VRAM is stale. The rest is zero, and takes no memory until it is touched.
constexpr uint64_t kStaleVramBytes = 64 << 20;

struct Settings {
  std::string isa{name_of(kDefaultProcessor)};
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

  // The rest comes only over a connection.

  // Lets kernels go on past every other missing page, which shows whether one of their waves could fault on this one.
  std::optional<uint64_t> only_faulting_page;
  bool report_accesses = false;
  uint64_t first_reported = 0;  // Of the correlations whose accesses are.
  bool tapes = false;           // Each dispatch that has a correlation goes on tape, and runs on one thread.
  isa::CheckRequest checking;
  std::optional<Probes> probes;              // If set, each dispatch gets a Receipt.
  RangeSet shared;                           // Each access to these addresses is reported.
  std::optional<uint64_t> polling_dispatch;  // Its ProgressRecord says what it polls there.
  int connection = -1;                       // Takes the records of report.h. With none, problems go to standard error.
  int monitor = -1;                          // An inherited socket that takes the orders of base/motion.h.

  const Target& target() const { return *find_target(isa); }
  // The CPU reaches all of an APU's memory, which is its own.
  bool hides_vram() const { return small_bar && !target().has(Target::kApu); }

  // Throws Error if a variable is out of range.
  static Settings of_this_process();
  std::map<std::string, std::string> environment() const;
};
HSARR_FIELDS(Settings, isa, gpus, small_bar, threads, vram_mib, current_driver, only_mapped_memory, chaos,
             only_faulting_page, report_accesses, first_reported, tapes, checking, probes, shared, polling_dispatch,
             connection, monitor);

}  // namespace hsarr::emulator
