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

// GPUs of one family encode their instructions alike.
enum class Family : uint8_t { gfx9, gfx10, gfx11, gfx12 };

struct Target {
  enum Feature : uint32_t {
    kXnack = 1 << 0,                 // It has a mode that retries after a page fault.
    kSramEcc = 1 << 1,               // Registers have check bits, so a load cannot write half of one.
    kSeparateAccumulators = 1 << 2,  // Matrix sums have a register file of their own.
    kUnifiedRegisters = 1 << 3,      // They share the vector file, so that memory instructions can reach them.
    kCdna3Encodings = 1 << 4,        // Memory instructions name a scope, and matrices of doubles can be negated.
    kFlushesMatrixHalves = 1 << 5,   // Matrix products take 16-bit denormals for zero.
    kUncachedFineVram = 1 << 6,      // Even its own fine-grained VRAM passes the L2 cache by.
    kFineFloatAtomics = 1 << 7,      // Float atomics work on memory that passes the L2 cache by.
  };

  // The product that the emulator poses as.
  struct Card {
    const char* marketing_name = nullptr;
    const char* chip_name = nullptr;  // As the driver gives it.
    uint32_t device_id = 0;
    uint32_t driver_family = 0;   // AMDGPU_FAMILY_*.
    uint32_t address_config = 0;  // GB_ADDR_CONFIG, from which the runtime works out how images are tiled.
    uint32_t waves_per_simd = 0;
  };

  Processor processor;
  std::string_view name;
  Family family;
  uint32_t elf_machine;  // EF_AMDGPU_MACH_*.
  uint32_t features;
  uint32_t lds_kib;  // The most for one workgroup.
  Card card;

  constexpr bool has(Feature feature) const { return (features & feature) != 0; }
  constexpr bool is_emulated() const { return card.device_id != 0; }
  constexpr bool is_rdna() const { return family != Family::gfx9; }
  constexpr bool packs_thread_ids() const { return has(kUnifiedRegisters) || family >= Family::gfx11; }

  // The steps in which the hardware hands out LDS and scratch, in bytes.
  constexpr uint32_t lds_granule() const { return family == Family::gfx10 ? 1024 : 512; }
  constexpr uint32_t scratch_granule() const { return family >= Family::gfx11 ? 256 : 1024; }
  // And vector registers, in the units in which a kernel's descriptor counts them.
  constexpr uint32_t register_block() const { return family >= Family::gfx11 ? 3 : is_rdna() ? 2 : 1; }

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
#define HSARR_TARGET(name, family, machine, features, lds_kib, ...) \
  Target{Processor::name, #name, Family::family, machine, features, lds_kib, {__VA_ARGS__}},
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
