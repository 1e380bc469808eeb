#pragma once

// What differs from one GPU to the next. The rows are in targets.def, and all else asks here.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace hsarr {

enum class Processor : uint8_t {
#define HSARR_TARGET(name, ...) name,
#include "hsa/targets.def"
#undef HSARR_TARGET
};

// GPUs of one family encode their instructions alike, and those of one generation have the same instructions.
enum class Family : uint8_t { gfx9, gfx10, gfx11, gfx12 };
enum class Generation : uint8_t { vega, vega20, cdna1, cdna2, cdna3, cdna4, rdna1, rdna2, rdna3, rdna3_5, rdna4 };

// What the GPUs of a generation have in common.
struct Architecture {
  enum Feature : uint32_t {
    kXnack = 1 << 0,                 // It has a mode that retries after a page fault.
    kSramEcc = 1 << 1,               // Registers have check bits, so a load cannot write half of one.
    kSeparateAccumulators = 1 << 2,  // Matrix sums have a register file of their own.
    kUnifiedRegisters = 1 << 3,      // They share the vector file, so that memory instructions can reach them.
    kCdna3Encodings = 1 << 4,        // Memory instructions name a scope, and matrices of doubles can be negated.
    kUncachedFineVram = 1 << 5,      // Even its own fine-grained VRAM passes the L2 cache by.
    kFineFloatAtomics = 1 << 6,      // Float atomics work on memory that passes the L2 cache by.
    kLargeRegisterFile = 1 << 7,     // It has half as many vector registers again, in blocks that are larger to match.
    kApu = 1 << 8,                   // Its VRAM is a part of the host's memory.
  };

  Generation generation;
  Family family;
  std::string_view generic_name;  // Code for this target runs on it too.
  uint32_t features;
  uint32_t lds_kib;      // The most for one workgroup.
  uint32_t lds_granule;  // The step in which the hardware hands it out, in bytes.
  uint32_t waves_per_simd;
  uint32_t address_config;  // A GB_ADDR_CONFIG, from which the runtime works out how images are tiled.
};

inline constexpr auto kArchitectures = [] {
  using enum Architecture::Feature;
  using enum Generation;
  using enum Family;
  constexpr uint32_t kCdna = kXnack | kSramEcc,
                     kCdna3 = kCdna | kUnifiedRegisters | kCdna3Encodings | kFineFloatAtomics;
  return std::to_array<Architecture>({
      {vega, gfx9, "gfx9-generic", kXnack, 64, 512, 10, 0x2a114042},
      {vega20, gfx9, "gfx9-generic", kXnack | kSramEcc, 64, 512, 10, 0x2a114042},
      {cdna1, gfx9, "", kCdna | kSeparateAccumulators, 64, 512, 10, 0x2a114042},
      {cdna2, gfx9, "", kCdna | kUnifiedRegisters | kUncachedFineVram, 64, 512, 8, 0x2a114042},
      {cdna3, gfx9, "gfx9-4-generic", kCdna3, 64, 512, 8, 0x2a114042},
      {cdna4, gfx9, "gfx9-4-generic", kCdna3, 160, 1280, 8, 0x2a114042},
      {rdna1, gfx10, "gfx10-1-generic", kXnack, 64, 1024, 20, 0x444},
      {rdna2, gfx10, "gfx10-3-generic", 0, 64, 1024, 16, 0x444},
      {rdna3, gfx11, "gfx11-generic", 0, 64, 512, 16, 0x545},
      {rdna3_5, gfx11, "gfx11-generic", 0, 64, 512, 16, 0x545},
      {rdna4, gfx12, "gfx12-generic", kFineFloatAtomics, 64, 512, 16, 0x545},
  });
}();

struct Target : Architecture {
  // The product that the emulator poses as.
  struct Card {
    const char* marketing_name = nullptr;
    const char* chip_name = nullptr;  // As the driver gives it.
    uint32_t device_id = 0;
    uint32_t driver_family = 0;  // AMDGPU_FAMILY_*.
  };

  Processor processor;
  std::string_view name;
  uint32_t elf_machine;         // EF_AMDGPU_MACH_*.
  std::string_view first_rocm;  // The first release, from 4.1 on, whose ROCr knows it.
  uint32_t own_features;
  Card card;

  constexpr bool has(Feature feature) const { return ((features | own_features) & feature) != 0; }
  constexpr bool is_emulated() const { return card.device_id != 0; }
  constexpr bool is_rdna() const { return family != Family::gfx9; }
  constexpr bool packs_thread_ids() const { return has(kUnifiedRegisters) || family >= Family::gfx11; }

  // The step in which the hardware hands out scratch, in bytes.
  constexpr uint32_t scratch_granule() const { return family >= Family::gfx11 ? 256 : 1024; }
  // And vector registers, in the units in which a kernel's descriptor counts them.
  constexpr uint32_t register_block() const { return has(kLargeRegisterFile) ? 3 : is_rdna() ? 2 : 1; }

  // As the driver gives it: 90010 for gfx90a.
  constexpr uint32_t version() const {
    const auto digit = [](char c) -> uint32_t { return c <= '9' ? c - '0' : c - 'a' + 10; };
    uint32_t major = 0;
    for (const char c : name.substr(3, name.size() - 5)) major = 10 * major + digit(c);
    return 10'000 * major + 100 * digit(name[name.size() - 2]) + digit(name.back());
  }
};

inline constexpr auto kTargets = [] {
  using enum Target::Feature;
  return std::array{
#define HSARR_TARGET(name, generation, machine, first_rocm, features, ...) \
  Target{kArchitectures[static_cast<size_t>(Generation::generation)],      \
         Processor::name,                                                  \
         #name,                                                            \
         machine,                                                          \
         first_rocm,                                                       \
         features,                                                         \
         {__VA_ARGS__}},
#include "hsa/targets.def"
#undef HSARR_TARGET
  };
}();

inline constexpr std::span kEmulatedTargets =
    std::span(kTargets).first(std::ranges::count_if(kTargets, &Target::is_emulated));
static_assert(std::ranges::all_of(kEmulatedTargets, &Target::is_emulated));

constexpr Processor kDefaultProcessor = Processor::gfx90a;

constexpr const Target& target_of(Processor processor) { return kTargets[static_cast<size_t>(processor)]; }
constexpr std::string_view name_of(Processor processor) { return target_of(processor).name; }

// Takes "gfx90a", "gfx90a:xnack-" or "amdgcn-amd-amdhsa--gfx90a:xnack-". Null if there is no such row.
constexpr const Target* find_target(std::string_view name) {
  name = name.substr(0, name.find(':'));
  name.remove_prefix(name.rfind('-') + 1);
  const auto* found = std::ranges::find(kTargets, name, &Target::name);
  return found == kTargets.end() ? nullptr : found;
}

// Whether code for the first processor, which may be a generic one such as "gfx11-generic", runs on the second.
constexpr bool runs_on(std::string_view code, std::string_view gpu) {
  const Target* target = find_target(gpu);
  return code == gpu || (target && !code.empty() && code == target->generic_name);
}

constexpr std::optional<Processor> emulated_processor(std::string_view name) {
  const Target* target = find_target(name);
  return target && target->is_emulated() ? std::optional(target->processor) : std::nullopt;
}

inline std::vector<std::string_view> emulated_names() {
  std::vector<std::string_view> names(kEmulatedTargets.size());
  std::ranges::transform(kEmulatedTargets, names.begin(), &Target::name);
  return names;
}

}  // namespace hsarr
