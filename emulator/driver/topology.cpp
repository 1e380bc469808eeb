#include "emulator/driver/topology.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "emulator/driver/kfd.h"
#include "emulator/isa/clock.h"

namespace hsarr::emulator {
namespace {

// Few, since libraries size their grids and ROCr its scratch by the count.
constexpr uint64_t kComputeUnits = 8;

constexpr uint64_t kAmdVendorId = 0x1002;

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

std::string pcie_link(uint64_t from, uint64_t to, uint64_t hops = 1) {
  return properties({{"type", 2},
                     {"node_from", from},
                     {"node_to", to},
                     {"weight", 20 * hops},
                     {"min_bandwidth", 0},
                     {"max_bandwidth", 0},
                     {"flags", 1}});
}

uint64_t pci_bus(unsigned gpu) { return gpu + 1; }
uint64_t unique_id(unsigned gpu) { return 0x6873'6172'7200'0000 + gpu; }

struct Node {
  uint32_t gpu_id = 0;
  std::string name, properties;
  std::vector<std::string> memory_banks, caches, links, peer_links;
};

Node cpu_node(const Settings& settings) {
  const uint64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
  Node node{
      .properties = properties({{"cpu_cores_count", cpus}, {"simd_count", 0}, {"max_engine_clk_ccompute", 2000}}),
      .memory_banks = {memory_bank(kSystemHeap, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), 64)},
  };
  // HIP takes this link to mean that the CPU can write to VRAM.
  for (unsigned gpu = 0; gpu < settings.gpus && !settings.hides_vram(); ++gpu)
    node.links.push_back(pcie_link(0, gpu + 1));
  return node;
}

// The driver links a GPU, by way of the CPU's bridge, to each peer whose VRAM is all behind its BAR.
std::vector<std::string> peer_links(const Settings& settings, unsigned index) {
  std::vector<std::string> links;
  for (unsigned peer = 0; peer < settings.gpus && !settings.hides_vram(); ++peer) {
    if (peer != index) links.push_back(pcie_link(index + 1, peer + 1, 2));
  }
  return links;
}

Node gpu_node(const Settings& settings, unsigned index) {
  const Target::Card& model = settings.target().card;
  const Target& target = settings.target();
  const bool is_rdna = target.is_rdna();
  const uint64_t simds_per_cu = is_rdna ? 2 : 4, arrays = is_rdna ? 2 : 1;
  const uint64_t features =
      settings.current_driver == true ? kWideDoorbells | kSvmApi | kDebugFirmware : kLegacyDoorbells;
  return {
      .gpu_id = kFirstGpuId + index,
      .name = model.chip_name,
      .properties = properties({
          {"cpu_cores_count", 0},
          {"simd_count", kComputeUnits * simds_per_cu},
          {"simd_per_cu", simds_per_cu},
          {"array_count", arrays},
          {"simd_arrays_per_engine", arrays},
          {"cu_per_simd_array", kComputeUnits / arrays},
          {"wave_front_size", is_rdna ? 32 : 64},
          {"max_waves_per_simd", target.waves_per_simd},
          {"max_slots_scratch_cu", 32},
          {"lds_size_in_kb", target.lds_kib},
          {"gfx_target_version", target.version()},
          {"capability", features | (target.has(Target::kSramEcc) ? kSramEcc : 0)},
          {"vendor_id", kAmdVendorId},
          {"device_id", model.device_id},
          {"domain", 0},
          {"location_id", pci_bus(index) << 8},
          {"hive_id", 0},
          {"unique_id", unique_id(index)},
          {"drm_render_minor", kFirstRenderMinor + index},
          {"max_engine_clk_fcompute", isa::kCyclesPerSecond / 1'000'000},
          {"num_sdma_engines", target.has(Target::kApu) ? 1 : 2},
          {"num_sdma_queues_per_engine", 8},
          {"num_cp_queues", 24},
          {"num_gws", kGwsResources},
          {"num_xcc", 1},
          {"fw_version", 78},
          {"sdma_fw_version", 8},
      }),
      .memory_banks = {memory_bank(settings.hides_vram() ? kPrivateVram : kPublicVram, settings.vram_mib << 20, 4096)},
      .caches = {data_cache(1, 16), data_cache(2, 8192)},
      .links = {pcie_link(index + 1, 0)},
      .peer_links = peer_links(settings, index),
  };
}

void add_node(Sysfs& sysfs, const std::string& folder, const Node& node) {
  std::string text = node.properties;
  const auto add_list = [&](const char* name, const std::vector<std::string>& items) {
    text += fmt::format("{}_count {}\n", name, items.size());
    sysfs.add_folder(folder + name);
    for (size_t i = 0; i < items.size(); ++i) {
      sysfs.add_file(fmt::format("{}{}/{}/properties", folder, name, i), items[i]);
    }
  };
  add_list("mem_banks", node.memory_banks);
  add_list("caches", node.caches);
  add_list("io_links", node.links);
  add_list("p2p_links", node.peer_links);
  sysfs.add_file(folder + "properties", text);
  sysfs.add_file(folder + "gpu_id", fmt::format("{}\n", node.gpu_id));
  sysfs.add_file(folder + "name", node.name + "\n");
}

void add_kfd(Sysfs& sysfs, const Settings& settings) {
  const std::string topology = "/sys/devices/virtual/kfd/kfd/topology/";
  sysfs.add_link("/sys/class/kfd/kfd", "../../devices/virtual/kfd/kfd");
  sysfs.add_folder("/sys/devices/virtual/kfd/kfd/proc");
  sysfs.add_file(topology + "generation_id", "1\n");
  sysfs.add_file(topology + "system_properties",
                 properties({{"platform_oem", 0}, {"platform_id", 0}, {"platform_rev", 0}}));
  add_node(sysfs, topology + "nodes/0/", cpu_node(settings));
  for (unsigned gpu = 0; gpu < settings.gpus; ++gpu) {
    add_node(sysfs, fmt::format("{}nodes/{}/", topology, gpu + 1), gpu_node(settings, gpu));
  }
}

// ROCm SMI pairs a card with its KFD node by the PCI address in the card's link. The device is not under a PCI root,
// where the machine may have a real one at that address.
void add_card(Sysfs& sysfs, const Settings& settings, unsigned gpu) {
  const Target::Card& model = settings.target().card;
  const std::string address = fmt::format("0000:{:02x}:00.0", pci_bus(gpu));
  const std::string device = "devices/virtual/amdgpu/" + address;
  for (const std::string& name : {fmt::format("card{}", gpu), fmt::format("renderD{}", kFirstRenderMinor + gpu)}) {
    sysfs.add_link("/sys/class/drm/" + name, fmt::format("../../{}/drm/{}", device, name));
    sysfs.add_link(fmt::format("/sys/{}/drm/{}/device", device, name), "../../../" + address);
  }
  const auto add = [&](const char* name, const auto& value) {
    sysfs.add_file(fmt::format("/sys/{}/{}", device, name), fmt::format("{}\n", value));
  };
  const auto pci_id = [](uint64_t id) { return fmt::format("{:#06x}", id); };
  add("vendor", pci_id(kAmdVendorId));
  add("device", pci_id(model.device_id));
  add("subsystem_vendor", pci_id(kAmdVendorId));
  add("subsystem_device", pci_id(model.device_id));
  add("revision", "0x00");
  add("vbios_version", "113-EMULATED-001");
  add("numa_node", 0);
  add("product_name", product_name(settings));
  add("unique_id", fmt::format("{:016x}", unique_id(gpu)));
  add("mem_info_vram_total", settings.vram_mib << 20);
}

}  // namespace

std::string product_name(const Settings& settings) {
  return std::string(settings.chaos ? kChaoticBrand : kPlainBrand) + settings.target().card.marketing_name;
}

Sysfs describe_machine(const Settings& settings) {
  Sysfs sysfs;
  sysfs.add_file("/sys/module/amdgpu/initstate", "live\n");
  add_kfd(sysfs, settings);
  for (unsigned gpu = 0; gpu < settings.gpus; ++gpu) add_card(sysfs, settings, gpu);
  return sysfs;
}

}  // namespace hsarr::emulator
