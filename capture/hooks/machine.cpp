#include "capture/hooks/machine.h"

#include <fmt/core.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <fstream>

#include "base/debug_log.h"
#include "base/file.h"
#include "base/microseconds.h"
#include "base/text.h"
#include "capture/hooks/launcher.h"
#include "capture/hooks/runtime.h"
#include "hsa/rocm_variables.h"

namespace hsarr::capture {
namespace {

constexpr size_t kMaxProcessText = 16 * kKiB;

template <typename Init>
void set_texts(const std::vector<std::string_view>& texts, Init init) {
  size_t count = 0;
  for (size_t size = 0; count < texts.size() && (size += texts[count].size() + 16) <= kMaxProcessText;) ++count;
  auto list = init(count);
  for (size_t i = 0; i < count; ++i) list.set(i, std::string(texts[i]));
}

void describe_place_in_job(schema::Process::Builder process, uint64_t clock) {
  std::array<char, 64> boot{};
  std::ifstream("/proc/sys/kernel/random/boot_id").read(boot.data(), boot.size());
  process.setBoot(checksum_of(bytes_of(boot)));
  process.setClock(clock);
  process.setWallClock(microseconds_on(CLOCK_REALTIME) - (microseconds_on(CLOCK_MONOTONIC) - clock));
  const Launcher launcher = launcher_of_process();
  process.setJob(launcher.job);
  process.setRanks(launcher.ranks);
  if (launcher.rank) process.setRank(static_cast<int32_t>(*launcher.rank));
}

}  // namespace

void describe_process(schema::Process::Builder process, uint64_t run, uint64_t clock) {
  process.setRun(fmt::format("{:016x}", run));
  process.setRecorder("hsarr " HSARR_VERSION);
  process.setPid(getpid());
  process.setStartTime(time(nullptr));
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  process.setHost(host.data());
  describe_place_in_job(process, clock);

  const Bytes line = read_file("/proc/self/cmdline");
  std::vector<std::string_view> command;
  for (size_t at = 0; at < line.size(); at += command.back().size() + 1) {
    const auto* text = reinterpret_cast<const char*>(&line[at]);
    command.emplace_back(text, strnlen(text, line.size() - at));
  }
  set_texts(command, [&](size_t count) { return process.initCommand(count); });

  std::vector<std::string_view> variables;
  for (char** entry = environ; entry && *entry; ++entry) {
    if (is_rocm_variable(*entry)) variables.emplace_back(*entry);
  }
  set_texts(variables, [&](size_t count) { return process.initEnvironment(count); });
}

void Machine::survey() {
  agents_ = survey_agents(call_runtime);
  system_pool_ = system_pool_of(agents_);
  has_xnack_ = std::ranges::any_of(
      agents_, [](const AgentInfo& agent) { return agent.isa.find("xnack+") != std::string::npos; });
  for (const AgentInfo& agent : agents_) {
    debug_log("capture: agent {:#x} is {} ({})", agent.handle, agent.is_gpu() ? agent.isa : "a CPU", agent.name);
    for (const PoolInfo& pool : agent.pools) {
      debug_log("capture: its pool {:#x} has segment {}, flags {:#x} and {} bytes, which the CPU {} reach", pool.handle,
                pool.segment, pool.flags, pool.size, pool.host_access ? "can" : "cannot");
    }
  }
}

void Machine::describe(schema::Start::Builder start) const {
  const RuntimeInfo runtime = survey_runtime(call_runtime);
  debug_log("capture: the runtime is {}, version {}", runtime.path, runtime.version);
  start.setRuntime(runtime.path);
  start.setRuntimeVersion(runtime.version);
  auto agents = start.initAgents(agents_.size());
  for (size_t i = 0; i < agents_.size(); ++i) {
    agents[i].setHandle(agents_[i].handle);
    agents[i].setIsa(agents_[i].isa);
    agents[i].setName(agents_[i].name);
    agents[i].setLocation(agents_[i].location);
    auto pools = agents[i].initPools(agents_[i].pools.size());
    for (size_t j = 0; j < pools.size(); ++j) {
      const PoolInfo& pool = agents_[i].pools[j];
      pools[j].setHandle(pool.handle);
      pools[j].setSegment(pool.segment);
      pools[j].setFlags(pool.flags);
      pools[j].setSize(pool.size);
      pools[j].setHostAccess(pool.host_access);
    }
  }
}

std::pair<const AgentInfo*, const PoolInfo*> Machine::find(uint64_t pool) const {
  for (const AgentInfo& agent : agents_) {
    const auto found = std::ranges::find(agent.pools, pool, &PoolInfo::handle);
    if (found != agent.pools.end()) return {&agent, &*found};
  }
  return {};
}

uint64_t Machine::coarse_system_pool() const {
  const std::vector<PoolInfo>& pools = agents_.front().pools;
  const auto found = std::ranges::find(pools, HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, &PoolInfo::flags);
  return found == pools.end() ? 0 : found->handle;
}

bool Machine::is_vram(uint64_t pool) const {
  const AgentInfo* agent = find(pool).first;
  return agent && agent->is_gpu();
}

bool Machine::has_host_access(uint64_t pool) const {
  const PoolInfo* found = find(pool).second;
  return found && found->host_access;
}

bool Machine::is_gpu(uint64_t agent) const {
  const auto found = std::ranges::find(agents_, agent, &AgentInfo::handle);
  return found != agents_.end() && found->is_gpu();
}

bool Machine::has_large_bar(uint64_t agent) const {
  const auto found = std::ranges::find(agents_, agent, &AgentInfo::handle);
  return found != agents_.end() && found->is_gpu() && std::ranges::any_of(found->pools, &PoolInfo::host_access);
}

}  // namespace hsarr::capture
