#include "replay/machine.h"

#include <fmt/format.h>
#include <hsa/hsa_ext_amd.h>

#include "format/code_object.h"
#include "format/text.h"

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

Stop mismatch(schema::Start::Reader start, const Survey& survey, const std::vector<AgentInfo>& here) {
  std::vector<std::string> needed;
  for (const auto agent : start.getAgents()) {
    if (agent.getIsa().size() != 0 && survey.working_agents.contains(agent.getHandle())) {
      needed.push_back(printable(processor_of(view(agent.getIsa()))));
    }
  }
  std::vector<std::string_view> present;
  for (const AgentInfo& agent : here) {
    if (agent.is_gpu()) present.push_back(processor_of(agent.isa));
  }
  return unsupported(
      fmt::format("the trace needs these GPUs: {}; here are: {}. Use --device emulator without --isa "
                  "and --gpus, or a machine that has them",
                  fmt::join(needed, ", "), present.empty() ? "none" : fmt::to_string(fmt::join(present, ", "))));
}

}  // namespace

void Machine::match(schema::Start::Reader start, const Survey& survey, Handles& handles) {
  handles.unbind_all("agent");
  handles.unbind_all("pool");
  gpus_.clear();
  std::vector<bool> taken(agents_.size());
  // The agents that did work choose first.
  for (const bool working : {true, false}) {
    for (const auto recorded : start.getAgents()) {
      if (survey.working_agents.contains(recorded.getHandle()) != working) continue;
      const std::string_view processor = processor_of(view(recorded.getIsa()));
      size_t index = 0;
      while (index < agents_.size() && (taken[index] || processor_of(agents_[index].isa) != processor)) ++index;
      if (index == agents_.size() && !processor.empty()) {
        if (working) throw mismatch(start, survey, agents_);
        continue;
      }
      if (index == agents_.size()) index = 0;  // One CPU can stand for several.
      taken[index] = true;
      const AgentInfo& agent = agents_[index];
      handles.bind("agent", recorded.getHandle(), Live{agent.handle});
      if (agent.is_gpu()) gpus_.push_back(Live{agent.handle});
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
