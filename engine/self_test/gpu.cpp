#include "engine/self_test/gpu.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstring>
#include <filesystem>

#include "engine/self_test/kernel.h"
#include "engine/self_test/protocol.h"
#include "hsa/visible_gpus.h"
#include "hsarr/error.h"

namespace hsarr::self_test {
namespace {

constexpr uint32_t kRingSize = 64;

using Text = std::array<char, 64>;

hsa_signal_t new_signal() {
  hsa_signal_t signal{};
  ROCR_CHECK(hsa_signal_create, 1, 0, nullptr, &signal);
  return signal;
}

constexpr uint16_t header_of(hsa_packet_type_t type) {
  return type | 1 << HSA_PACKET_HEADER_BARRIER | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
         HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
}

}  // namespace

Gpu::Gpu(hsa_agent_t agent, hsa_agent_t cpu)
    : agent_(agent),
      cpu_(cpu),
      processor_(agent_info<Text>(agent, HSA_AGENT_INFO_NAME).data()),
      code_(code_object_for(processor_)) {}

uint32_t Gpu::compute_units() const { return agent_info<uint32_t>(agent_, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT); }

hsa_amd_memory_pool_t Gpu::pool_of(Memory kind) const {
  const uint32_t flag = kind == Memory::fine_grained_host ? HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT
                                                          : HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
  std::vector<hsa_amd_memory_pool_t> pools;
  ROCR_CHECK(hsa_amd_agent_iterate_memory_pools, kind == Memory::vram ? agent_ : cpu_, collect, &pools);
  for (const hsa_amd_memory_pool_t pool : pools) {
    uint32_t flags = 0;
    ROCR_CALL(hsa_amd_memory_pool_get_info, pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
    if ((flags & flag) != 0) return pool;
  }
  throw Error("the runtime offers no suitable memory pool");
}

bool Gpu::has_large_bar() const {
  hsa_amd_memory_pool_access_t access{};
  ROCR_CHECK(hsa_amd_agent_memory_pool_get_info, cpu_, pool_of(Memory::vram), HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS,
             &access);
  return access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
}

uint32_t* Gpu::allocate(Memory kind, size_t bytes) const {
  void* memory = nullptr;
  ROCR_CHECK(hsa_amd_memory_pool_allocate, pool_of(kind), bytes, 0, &memory);
  const std::array users{agent_, cpu_};
  ROCR_CHECK(hsa_amd_agents_allow_access, kind == Memory::vram && has_large_bar() ? 2 : 1, users.data(), nullptr,
             memory);
  return static_cast<uint32_t*>(memory);
}

void Gpu::fill(uint32_t* words, uint32_t value, size_t count) const {
  ROCR_CHECK(hsa_amd_memory_fill, words, value, count);
}

std::span<const uint32_t> Gpu::download(const uint32_t* words, size_t count) const {
  const size_t bytes = count * sizeof *words;
  uint32_t* copy = allocate(Memory::fine_grained_host, bytes);
  const hsa_signal_t done = new_signal();
  ROCR_CHECK(hsa_amd_memory_async_copy, copy, cpu_, words, agent_, bytes, 0, nullptr, done);
  wait(done);
  return {copy, count};
}

uint64_t Gpu::load_kernel() const {
  hsa_code_object_reader_t reader{};
  hsa_executable_t executable{};
  hsa_executable_symbol_t symbol{};
  uint64_t kernel = 0;
  ROCR_CHECK(hsa_code_object_reader_create_from_memory, code_.data(), code_.size(), &reader);
  ROCR_CHECK(hsa_executable_create_alt, agent_info<hsa_profile_t>(agent_, HSA_AGENT_INFO_PROFILE),
             HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &executable);
  ROCR_CHECK(hsa_executable_load_agent_code_object, executable, agent_, reader, nullptr, nullptr);
  ROCR_CHECK(hsa_executable_freeze, executable, nullptr);
  ROCR_CHECK(hsa_executable_get_symbol_by_name, executable, kKernelSymbol, &agent_, &symbol);
  ROCR_CHECK(hsa_executable_symbol_get_info, symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &kernel);
  return kernel;
}

void Gpu::create_queue() {
  ROCR_CHECK(hsa_queue_create, agent_, kRingSize, HSA_QUEUE_TYPE_MULTI, nullptr, nullptr, UINT32_MAX, UINT32_MAX,
             &queue_);
  if (has_kernel()) kernel_ = load_kernel();
}

void Gpu::publish(const Packet& packet) {
  ROCR_CALL(hsa_queue_store_write_index_relaxed, queue_, packets_ + 1);
  packet.publish(static_cast<hsa_kernel_dispatch_packet_t*>(queue_->base_address) + packets_ % queue_->size);
  ROCR_CALL(hsa_signal_store_screlease, queue_->doorbell_signal, packets_++);
}

hsa_signal_t Gpu::submit_gate() {
  if (!queue_) create_queue();
  const hsa_signal_t gate = new_signal();
  publish(Packet(
      bytes_of(hsa_barrier_and_packet_t{.header = header_of(HSA_PACKET_TYPE_BARRIER_AND), .dep_signal = {gate}})));
  return gate;
}

hsa_signal_t Gpu::submit(uint32_t* words, uint32_t workgroups) {
  if (!queue_) create_queue();
  const hsa_signal_t done = new_signal();
  Packet packet(
      bytes_of(hsa_barrier_and_packet_t{.header = header_of(HSA_PACKET_TYPE_BARRIER_AND), .completion_signal = done}));
  if (has_kernel()) {
    uint32_t* kernargs = allocate(Memory::fine_grained_host);
    std::memcpy(kernargs, static_cast<void*>(&words), sizeof words);
    packet = Packet(bytes_of(hsa_kernel_dispatch_packet_t{.header = header_of(HSA_PACKET_TYPE_KERNEL_DISPATCH),
                                                          .setup = 1 << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS,
                                                          .workgroup_size_x = kWords,
                                                          .workgroup_size_y = 1,
                                                          .workgroup_size_z = 1,
                                                          .grid_size_x = kWords * workgroups,
                                                          .grid_size_y = 1,
                                                          .grid_size_z = 1,
                                                          .kernel_object = kernel_,
                                                          .kernarg_address = kernargs,
                                                          .completion_signal = done}));
  }
  publish(packet);
  return done;
}

bool Gpu::ring_is_empty() const { return ROCR_CALL(hsa_queue_load_read_index_scacquire, queue_) == packets_; }

void Gpu::destroy_queue() {
  ROCR_CHECK(hsa_queue_destroy, std::exchange(queue_, nullptr));
  packets_ = 0;
}

void Gpu::wait(hsa_signal_t done) {
  while (ROCR_CALL(hsa_signal_wait_scacquire, done, HSA_SIGNAL_CONDITION_LT, 1, UINT64_MAX, HSA_WAIT_STATE_BLOCKED) >
         0) {
  }
  ROCR_CHECK(hsa_signal_destroy, done);
}

void Gpu::expect_result(std::span<const uint32_t> words) const {
  for (uint32_t i = 0; i < words.size(); ++i) {
    const uint32_t expected = has_kernel() ? kPattern ^ i : kPattern, word = words[i];
    if (word != expected) throw Error(fmt::format("word {} is {:#x}, not {:#x}", i, word, expected));
  }
}

std::vector<Gpu> start_runtime() {
  Dl_info library{};
  dladdr(find_in_runtime("hsa_init"), &library);
  fmt::print("runtime: {}\n", std::filesystem::canonical(library.dli_fname).string());
  ROCR_CHECK(hsa_init);
  const char* build = "";
  ROCR_CALL(hsa_system_get_info, HSA_AMD_SYSTEM_INFO_BUILD_VERSION, static_cast<void*>(&build));
  std::string version = build;
  std::erase(version, '"');
  fmt::print("{}: {}\n", kVersionLabel, version);

  struct Candidate {
    hsa_agent_t agent;
    std::string uuid;
  };
  std::vector<hsa_agent_t> agents;
  std::vector<Candidate> candidates;
  ROCR_CHECK(hsa_iterate_agents, collect, &agents);
  for (const hsa_agent_t agent : agents) {
    if (agent_info<hsa_device_type_t>(agent, HSA_AGENT_INFO_DEVICE) != HSA_DEVICE_TYPE_GPU) continue;
    candidates.push_back({agent, agent_info<Text>(agent, HSA_AMD_AGENT_INFO_UUID).data()});
  }
  std::vector<Gpu> gpus;
  for (const Candidate& gpu : listed_gpus(candidates, hip_gpu_list())) gpus.emplace_back(gpu.agent, agents.front());
  if (!gpus.empty()) return gpus;
  const std::vector<std::string> in_driver = visible_processors();
  throw RuntimeLacking(in_driver.empty()
                           ? "this ROCr sees no GPU"
                           : "this ROCr sees no GPU, and may be too old for " + with_needed_rocm(in_driver[0]));
}

}  // namespace hsarr::self_test
