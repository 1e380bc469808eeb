#include "capture/hooks/launcher.h"

#include <array>
#include <cstdlib>
#include <string>

#include "base/bytes.h"

namespace hsarr::capture {
namespace {

struct Variables {
  const char* rank;
  const char* ranks;
  std::array<const char*, 3> job;
};

constexpr Variables kTorchrun{"RANK", "WORLD_SIZE", {"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT"}};
constexpr Variables kLaunchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "SLURM_JOB_ID"}},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS", {"PMIX_NAMESPACE", "SLURM_JOB_ID", "SLURM_STEP_ID"}},
    {"PMI_RANK", "PMI_SIZE", {"PMI_JOBID", "SLURM_JOB_ID", "SLURM_STEP_ID"}},
    kTorchrun,
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", {"SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID"}}};

std::string value_of(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }
uint32_t number_in(const char* name) { return std::strtoul(value_of(name).c_str(), nullptr, 10); }

Launcher read(const Variables& variables) {
  std::string job = value_of(variables.ranks);
  for (const char* name : variables.job) job += '\n' + value_of(name);
  return {number_in(variables.rank), number_in(variables.ranks),
          checksum_of({reinterpret_cast<const uint8_t*>(job.data()), job.size()})};
}

}  // namespace

Launcher launcher_of_process() {
  if (std::getenv(kTorchrun.job[0])) return read(kTorchrun);  // Another launcher may start one for each machine.
  for (const Variables& variables : kLaunchers) {
    if (std::getenv(variables.rank)) return read(variables);
  }
  return {};
}

}  // namespace hsarr::capture
