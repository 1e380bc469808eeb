#pragma once

// What mpirun, torchrun or srun has told this process of its job.

#include <cstdint>
#include <optional>

namespace hsarr::capture {

struct Launcher {
  std::optional<uint32_t> rank;
  uint32_t ranks = 0;  // 0 if it does not say.
  uint64_t job = 0;    // A hash, since the names hold hosts and ports.
};

Launcher launcher_of_process();

}  // namespace hsarr::capture
