#pragma once

#include "model/job.h"
#include "replay/runtime/handles.h"
#include "replay/runtime/runtime.h"
#include "replay/runtime/survey.h"

namespace hsarr::replay {

// This machine's agents and pools, matched to the recording's by ISA and by role.
class Machine {
 public:
  // Leaves out the GPUs that HIP_VISIBLE_DEVICES hides, since they may be someone else's.
  explicit Machine(Runtime& runtime);

  // Binds the agents and pools. Throws Stop if an agent that did work has no counterpart. Ranks that had a GPU
  // each get one each, if there are enough.
  void match(schema::Start::Reader start, const Survey& survey, const Membership& job, Handles& handles);

  Live system_pool() const { return Live{system_pool_of(agents_)}; }
  Live first_vram_pool() const;
  bool is_host_pool(Live pool) const;
  Live cpu() const { return Live{agents_.front().handle}; }
  const std::vector<Live>& gpus() const { return gpus_; }  // Those in use.
  const std::string& isa_of(Live agent) const;
  bool began_with_first_gpu() const { return working_gpus_.empty() || working_gpus_.front() == first_gpu_name_; }
  const std::vector<std::string>& working_gpus() const { return working_gpus_; }  // Named for the user.

 private:
  Stop mismatch(schema::Start::Reader start, const Survey& survey) const;
  std::optional<size_t> vacant_agent(std::string_view processor, size_t preferred,
                                     const std::vector<bool>& taken) const;

  Runtime& runtime_;
  std::vector<AgentInfo> agents_;
  std::map<uint64_t, std::string> gpu_names_;
  std::vector<std::string> working_gpus_;
  std::string first_gpu_name_;
  std::vector<Live> gpus_;
};

}  // namespace hsarr::replay
