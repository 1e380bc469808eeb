#include "replay/runtime/machine.h"

#include <fmt/format.h>
#include <hsa/hsa_ext_amd.h>

#include "base/debug_log.h"
#include "base/text.h"
#include "hsa/code_object.h"
#include "hsa/visible_gpus.h"

namespace hsarr::replay {
namespace {

// The pool with the same flags. Older runtimes lack some, and then the plain kind of the same memory stands in.
const PoolInfo* counterpart(schema::Pool::Reader recorded, const AgentInfo& agent) {
  const uint32_t plain =
      agent.is_gpu() ? HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED : HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED;
  for (const uint32_t flags : {recorded.getFlags(), plain}) {
    for (const PoolInfo& pool : agent.pools) {
      if (pool.segment == recorded.getSegment() && pool.flags == flags) return &pool;
    }
  }
  return nullptr;
}

struct RuntimeGpu {
  AgentInfo agent;
  std::string uuid;
};

template <typename Value>
Value agent_attribute(Runtime& runtime, const AgentInfo& agent, hsa_amd_agent_info_t attribute) {
  Value value{};
  runtime.call(hsa_agent_get_info, agent.handle, attribute, &value);
  return value;
}

std::string pci_address(uint64_t location) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", location >> 16, location >> 8 & 0xff, location >> 3 & 0x1f,
                     location & 7);
}

}  // namespace

Machine::Machine(Runtime& runtime) : runtime_(runtime) {
  std::vector<RuntimeGpu> gpus;
  for (const AgentInfo& agent : survey_agents(runtime.caller())) {
    if (!agent.is_gpu()) {
      agents_.push_back(agent);
      continue;
    }
    gpu_names_[agent.handle] =
        fmt::format("GPU {} ({}, {})", gpus.size(), processor_of(agent.isa), pci_address(agent.location));
    if (gpus.empty()) first_gpu_name_ = gpu_names_[agent.handle];
    debug_log("replay: {} is {}", gpu_names_[agent.handle], agent.isa);
    gpus.push_back({agent, agent_attribute<std::array<char, 64>>(runtime, agent, HSA_AMD_AGENT_INFO_UUID).data()});
  }
  for (const RuntimeGpu& gpu : listed_gpus(gpus, hip_gpu_list())) agents_.push_back(gpu.agent);
}

Stop Machine::mismatch(schema::Start::Reader start, const Survey& survey) const {
  std::vector<std::string> needed;
  for (const auto agent : start.getAgents()) {
    if (agent.getIsa().size() != 0 && survey.working_agents.contains(agent.getHandle())) {
      needed.push_back(printable(processor_of(view(agent.getIsa()))));
    }
  }
  std::vector<std::string_view> present;
  for (const AgentInfo& agent : agents_) {
    if (agent.is_gpu()) present.push_back(processor_of(agent.isa));
  }
  // ROCr passes over a GPU that it does not know, without a word.
  const std::vector<std::string> in_driver = visible_processors();
  for (const std::string& processor : needed) {
    if (in_driver.size() > present.size() && std::ranges::count(in_driver, processor) != 0 &&
        std::ranges::count(present, processor) == 0) {
      return runtime_lacks(fmt::format("ROCr {} does not know {}", survey_runtime(runtime_.caller()).version,
                                       with_needed_rocm(processor)));
    }
  }
  const bool some_hidden = hip_gpu_list() || std::getenv(kRuntimeGpuList);
  return unsupported(fmt::format(
      "the trace needs these GPUs: {}; here are: {}{}. Use --device emulator without --isa and --gpus, or a machine "
      "that has them",
      fmt::join(needed, ", "), present.empty() ? "none" : fmt::to_string(fmt::join(present, ", ")),
      some_hidden ? ", leaving out those that HIP_VISIBLE_DEVICES or its kin hide" : ""));
}

// `preferred` counts among those of this processor.
std::optional<size_t> Machine::vacant_agent(std::string_view processor, size_t preferred,
                                            const std::vector<bool>& taken) const {
  std::vector<size_t> alike;
  for (size_t index = 0; index < agents_.size(); ++index) {
    if (processor_of(agents_[index].isa) == processor) alike.push_back(index);
  }
  for (size_t step = 0; step < alike.size(); ++step) {
    if (const size_t index = alike[(preferred + step) % alike.size()]; !taken[index]) return index;
  }
  return std::nullopt;
}

void Machine::match(schema::Start::Reader start, const Survey& survey, const Membership& job, Handles& handles) {
  handles.unbind_all("agent");
  handles.unbind_all("pool");
  gpus_.clear();
  working_gpus_.clear();
  std::vector<bool> taken(agents_.size());
  // Those that ran a job's kernels choose first, and then the others that did work.
  for (const int need : {2, 1, 0}) {
    for (const auto recorded : start.getAgents()) {
      const bool working = survey.working_agents.contains(recorded.getHandle());
      const auto numbered = job.gpus.find(recorded.getHandle());
      if ((numbered != job.gpus.end() ? 2 : working) != need) continue;
      const std::string_view processor = processor_of(view(recorded.getIsa()));
      const std::optional<size_t> vacant = vacant_agent(processor, need == 2 ? numbered->second : 0, taken);
      if (!vacant && !processor.empty()) {
        if (working) throw mismatch(start, survey);
        continue;
      }
      const size_t index = vacant.value_or(0);  // One CPU can stand for several.
      taken[index] = true;
      const AgentInfo& agent = agents_[index];
      handles.bind("agent", recorded.getHandle(), Live{agent.handle});
      if (agent.is_gpu()) gpus_.push_back(Live{agent.handle});
      if (agent.is_gpu() && working) {
        debug_log("replay: using {}", working_gpus_.emplace_back(gpu_names_.at(agent.handle)));
      }
      for (const auto pool : recorded.getPools()) {
        if (const PoolInfo* live = counterpart(pool, agent)) handles.bind("pool", pool.getHandle(), Live{live->handle});
      }
    }
  }
}

Live Machine::first_vram_pool() const {
  if (gpus_.empty()) throw unsupported("the trace uses GPU memory, but names no GPU that is here");
  return Live{std::ranges::find(agents_, as_word(gpus_.front()), &AgentInfo::handle)->pools.front().handle};
}

bool Machine::is_host_pool(Live pool) const {
  return std::ranges::any_of(agents_, [&](const AgentInfo& agent) {
    return !agent.is_gpu() && std::ranges::count(agent.pools, as_word(pool), &PoolInfo::handle) != 0;
  });
}

const std::string& Machine::isa_of(Live agent) const {
  return std::ranges::find(agents_, as_word(agent), &AgentInfo::handle)->isa;
}

}  // namespace hsarr::replay
