#include "emulator/driver/topology.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "emulator/driver/kfd.h"

namespace hsarr::emulator {
namespace {

constexpr std::array<GpuModel, kIsaNames.size()> kModels{{
    {"Emulated Radeon Instinct MI25", 90000, 0x6860, 141, 0x2a114042, 10, false, false},
    {"Emulated Radeon Instinct MI50", 90006, 0x66a1, 141, 0x2a114042, 10, false, true},
    {"Emulated Instinct MI100", 90008, 0x738c, 141, 0x2a114042, 10, false, true},
    {"Emulated Instinct MI210", 90010, 0x740f, 141, 0x2a114042, 8, false, true},
    {"Emulated Instinct MI300X", 90402, 0x74a1, 141, 0x2a114042, 8, false, true},
    {"Emulated Radeon RX 6800", 100300, 0x73bf, 143, 0x444, 16, true, false},
    {"Emulated Radeon RX 7900", 110000, 0x744c, 145, 0x545, 16, true, false},
}};

// Few, since libraries size their grids and ROCr its scratch by the count.
constexpr uint64_t kComputeUnits = 8;

constexpr uint64_t kLegacyDoorbells = 1 << 12;
constexpr uint64_t kWideDoorbells = 2 << 12;
constexpr uint64_t kSramEcc = 1 << 26;
constexpr uint64_t kSvmApi = 1 << 27;
constexpr uint64_t kDebugFirmware = 1 << 29;

enum HeapType { kSystemHeap, kPublicVram, kPrivateVram };

std::string properties(std::initializer_list<std::pair<const char*, uint64_t>> values) {
  std::string text;
  for (const auto& [name, value] : values) text += fmt::format("{} {}\n", name, value);
  return text;
}

std::string memory_bank(HeapType type, uint64_t size, uint64_t width) {
  return properties(
      {{"heap_type", type}, {"size_in_bytes", size}, {"flags", 0}, {"width", width}, {"mem_clk_max", 1600}});
}

std::string data_cache(uint64_t level, uint64_t kib) {
  return properties({{"processor_id_low", 0}, {"level", level}, {"size", kib}, {"cache_line_size", 64}, {"type", 9}});
}

std::string pcie_link(uint64_t from, uint64_t to) {
  return properties({{"type", 2}, {"node_from", from}, {"node_to", to}, {"weight", 20}, {"flags", 1}});
}

struct Node {
  uint32_t gpu_id = 0;
  std::string properties;
  std::vector<std::string> memory_banks, caches, links;
};

Node cpu_node(const Settings& settings) {
  const uint64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
  Node node{
      .properties = properties({{"cpu_cores_count", cpus}, {"simd_count", 0}, {"max_engine_clk_ccompute", 2000}}),
      .memory_banks = {memory_bank(kSystemHeap, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), 64)},
  };
  // HIP takes this link to mean that the CPU can write to VRAM.
  for (unsigned gpu = 0; gpu < settings.gpus && !settings.small_bar; ++gpu) node.links.push_back(pcie_link(0, gpu + 1));
  return node;
}

Node gpu_node(const Settings& settings, unsigned index) {
  const GpuModel& model = gpu_model(settings);
  const uint64_t simds_per_cu = model.is_rdna ? 2 : 4, arrays = model.is_rdna ? 2 : 1;
  const uint64_t capability = (model.has_sram_ecc ? kSramEcc : 0) |
                              (settings.current_driver ? kWideDoorbells | kSvmApi | kDebugFirmware : kLegacyDoorbells);
  return {
      .gpu_id = kFirstGpuId + index,
      .properties = properties({
          {"cpu_cores_count", 0},
          {"simd_count", kComputeUnits * simds_per_cu},
          {"simd_per_cu", simds_per_cu},
          {"array_count", arrays},
          {"simd_arrays_per_engine", arrays},
          {"cu_per_simd_array", kComputeUnits / arrays},
          {"wave_front_size", model.is_rdna ? 32 : 64},
          {"max_waves_per_simd", model.waves_per_simd},
          {"max_slots_scratch_cu", 32},
          {"lds_size_in_kb", 64},
          {"gfx_target_version", model.target_version},
          {"capability", capability},
          {"vendor_id", 0x1002},
          {"device_id", model.device_id},
          {"location_id", (index + 1) << 8},
          {"unique_id", 0x6873'6172'7200'0000 + index},
          {"drm_render_minor", kFirstRenderMinor + index},
          {"max_engine_clk_fcompute", 1700},
          {"num_sdma_engines", 2},
          {"num_sdma_queues_per_engine", 8},
          {"num_cp_queues", 24},
          {"num_gws", kGwsResources},
          {"num_xcc", 1},
          {"fw_version", 78},
          {"sdma_fw_version", 8},
      }),
      .memory_banks = {memory_bank(settings.small_bar ? kPrivateVram : kPublicVram, settings.vram_mib << 20, 4096)},
      .caches = {data_cache(1, 16), data_cache(2, 8192)},
      .links = {pcie_link(index + 1, 0)},
  };
}

}  // namespace

isa::Gpu isa_of(const Settings& settings) {
  return static_cast<isa::Gpu>(std::ranges::find(kIsaNames, settings.isa) - kIsaNames.begin());
}

const GpuModel& gpu_model(const Settings& settings) { return kModels.at(static_cast<size_t>(isa_of(settings))); }

std::map<std::string, std::string, std::less<>> topology_files(const Settings& settings) {
  std::map<std::string, std::string, std::less<>> files{
      {"generation_id", "1\n"},
      {"system_properties", properties({{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}})},
  };
  for (unsigned number = 0; number <= settings.gpus; ++number) {
    const Node node = number == 0 ? cpu_node(settings) : gpu_node(settings, number - 1);
    const std::string folder = fmt::format("nodes/{}/", number);
    files[folder + "gpu_id"] = fmt::format("{}\n", node.gpu_id);
    files[folder + "properties"] = node.properties;
    const auto add_list = [&](const char* name, const std::vector<std::string>& items) {
      files[folder + "properties"] += fmt::format("{}_count {}\n", name, items.size());
      for (size_t i = 0; i < items.size(); ++i) files[fmt::format("{}{}/{}/properties", folder, name, i)] = items[i];
    };
    add_list("mem_banks", node.memory_banks);
    add_list("caches", node.caches);
    add_list("io_links", node.links);
  }
  return files;
}

}  // namespace hsarr::emulator
