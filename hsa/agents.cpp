#include "hsa/agents.h"

#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>
#include <hsa/hsa_ven_amd_loader.h>

#include <filesystem>

namespace hsarr {
namespace {

hsa_status_t collect_handle(uint64_t handle, void* handles) {
  static_cast<std::vector<uint64_t>*>(handles)->push_back(handle);
  return HSA_STATUS_SUCCESS;
}

// Makes a call whose last arguments are a callback and its data, and returns the handles that it visits.
template <typename... Leading>
std::vector<uint64_t> handles_from(const RuntimeCaller& call, FunctionId function, Leading... leading) {
  std::vector<uint64_t> handles;
  call(function, {leading..., as_word(&collect_handle), as_word(&handles)});
  return handles;
}

template <typename T, typename... Leading>
T attribute_from(const RuntimeCaller& call, FunctionId function, Leading... leading) {
  T value{};
  call(function, {as_word(leading)..., as_word(&value)});
  return value;
}

PoolInfo survey_pool(const RuntimeCaller& call, uint64_t pool, uint64_t cpu) {
  constexpr auto kInfo = FunctionId::hsa_amd_memory_pool_get_info;
  const auto access = attribute_from<uint32_t>(call, FunctionId::hsa_amd_agent_memory_pool_get_info, cpu, pool,
                                               HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS);
  return {pool, attribute_from<uint32_t>(call, kInfo, pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT),
          attribute_from<uint32_t>(call, kInfo, pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS),
          attribute_from<uint64_t>(call, kInfo, pool, HSA_AMD_MEMORY_POOL_INFO_SIZE),
          access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED};
}

hsa_ven_amd_loader_1_01_pfn_t loader_of(const RuntimeCaller& call) {
  using Table = hsa_ven_amd_loader_1_01_pfn_t;
  return attribute_from<Table>(call, FunctionId::hsa_system_get_major_extension_table, HSA_EXTENSION_AMD_LOADER, 1,
                               sizeof(Table));
}

}  // namespace

std::vector<AgentInfo> survey_agents(const RuntimeCaller& call) {
  using Name = std::array<char, 256>;
  constexpr auto kInfo = FunctionId::hsa_agent_get_info;
  std::vector<AgentInfo> agents;
  for (const uint64_t handle : handles_from(call, FunctionId::hsa_iterate_agents)) {
    AgentInfo& agent = agents.emplace_back(AgentInfo{handle});
    agent.name = attribute_from<Name>(call, kInfo, handle, HSA_AMD_AGENT_INFO_PRODUCT_NAME).data();
    if (attribute_from<uint32_t>(call, kInfo, handle, HSA_AGENT_INFO_DEVICE) == HSA_DEVICE_TYPE_GPU) {
      const auto isa = attribute_from<uint64_t>(call, kInfo, handle, HSA_AGENT_INFO_ISA);
      agent.isa = attribute_from<Name>(call, FunctionId::hsa_isa_get_info_alt, isa, HSA_ISA_INFO_NAME).data();
      agent.location = uint64_t{attribute_from<uint32_t>(call, kInfo, handle, HSA_AMD_AGENT_INFO_DOMAIN)} << 16 |
                       attribute_from<uint32_t>(call, kInfo, handle, HSA_AMD_AGENT_INFO_BDFID) % 0x10000;
    }
    // ROCr lists the CPUs first.
    for (const uint64_t pool : handles_from(call, FunctionId::hsa_amd_agent_iterate_memory_pools, handle)) {
      agent.pools.push_back(survey_pool(call, pool, agents[0].handle));
    }
  }
  return agents;
}

uint64_t system_pool_of(const std::vector<AgentInfo>& agents) {
  for (const AgentInfo& agent : agents) {
    for (const PoolInfo& pool : agent.pools) {
      if (!agent.is_gpu() && (pool.flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT) != 0) return pool.handle;
    }
  }
  return 0;
}

RuntimeInfo survey_runtime(const RuntimeCaller& call) {
  RuntimeInfo runtime;
  // A function that no tool replaces shows which file ROCr came from.
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(loader_of(call).hsa_ven_amd_loader_query_host_address), &library) != 0) {
    std::error_code ignored;
    runtime.path = std::filesystem::weakly_canonical(library.dli_fname, ignored);
  }
  const char* build =
      attribute_from<const char*>(call, FunctionId::hsa_system_get_info, HSA_AMD_SYSTEM_INFO_BUILD_VERSION);
  runtime.version = build ? build : "";
  std::erase(runtime.version, '"');
  return runtime;
}

std::pair<uint64_t, uint64_t> last_loaded_block(const RuntimeCaller& call, uint64_t executable) {
  const auto loader = loader_of(call);
  hsa_loaded_code_object_t last{};
  loader.hsa_ven_amd_loader_executable_iterate_loaded_code_objects(
      {executable},
      [](hsa_executable_t, hsa_loaded_code_object_t loaded, void* result) {
        *static_cast<hsa_loaded_code_object_t*>(result) = loaded;
        return HSA_STATUS_SUCCESS;
      },
      &last);
  std::pair<uint64_t, uint64_t> block;
  const auto get = loader.hsa_ven_amd_loader_loaded_code_object_get_info;
  get(last, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE, &block.first);
  get(last, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_SIZE, &block.second);
  return block;
}

}  // namespace hsarr
