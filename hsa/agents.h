#pragma once

// The agents and memory pools of a running ROCr. Capture describes them, and replay matches them by the description.

#include <functional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "hsa/functions.h"

namespace hsarr {

// Calls one of the runtime's functions.
using RuntimeCaller = std::function<uint64_t(FunctionId, const Arguments&)>;

// In an allocation's flags: host memory of the core API, which every GPU can reach with no call to allow access.
constexpr uint32_t kForAllGpus = 1U << 31;

// ROCr carves small allocations of VRAM out of blocks of this size, which it keeps for reuse, and rounds large ones up
// to it.
constexpr uint64_t kVramBlock = 2 * kMiB;

struct PoolInfo {
  uint64_t handle = 0;
  uint32_t segment = 0;
  uint32_t flags = 0;
  uint64_t size = 0;
  bool host_access = false;
};

struct AgentInfo {
  uint64_t handle = 0;
  std::string isa;  // Empty for a CPU.
  std::string name;
  std::vector<PoolInfo> pools;
  uint64_t location = 0;  // A GPU's PCI domain, above the 16 bits of its bus, device and function.

  bool is_gpu() const { return !isa.empty(); }
};

std::vector<AgentInfo> survey_agents(const RuntimeCaller& call);

// The first pool of fine-grained host memory that can hold kernargs; every GPU can reach it.
uint64_t system_pool_of(const std::vector<AgentInfo>& agents);

struct RuntimeInfo {
  std::string path;
  std::string version;
};
RuntimeInfo survey_runtime(const RuntimeCaller& call);

// Where the runtime put the code object that was last loaded into an executable, as {address, size}.
std::pair<uint64_t, uint64_t> last_loaded_block(const RuntimeCaller& call, uint64_t executable);

}  // namespace hsarr
