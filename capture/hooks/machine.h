#pragma once

// The process, its agents and their memory pools.

#include "format/event.h"
#include "hsa/agents.h"

namespace hsarr::capture {

void describe_process(schema::Process::Builder process, uint64_t run, uint64_t clock);

class Machine {
 public:
  // Asks the runtime, which has just started.
  void survey();
  void describe(schema::Start::Builder start) const;

  bool is_vram(uint64_t pool) const;
  bool has_host_access(uint64_t pool) const;
  bool has_large_bar(uint64_t agent) const;
  bool is_gpu(uint64_t agent) const;
  bool has_xnack() const { return has_xnack_; }  // Kernels may use any memory of the process.

  const std::vector<AgentInfo>& agents() const { return agents_; }
  uint64_t first_cpu() const { return agents_.front().handle; }

  // Fine-grained host memory, for the recorder's own use.
  uint64_t system_pool() const { return system_pool_; }
  uint64_t coarse_system_pool() const;  // 0 if there is none.

 private:
  std::pair<const AgentInfo*, const PoolInfo*> find(uint64_t pool) const;

  std::vector<AgentInfo> agents_;
  uint64_t system_pool_ = 0;
  bool has_xnack_ = false;
};

}  // namespace hsarr::capture
