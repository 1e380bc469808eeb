#pragma once

// Cutting a range of dispatches out of a trace, with the memory that it starts from and the results that it must give.

#include <functional>
#include <optional>

#include "analysis/reduce/cut.h"
#include "analysis/reduce/steps.h"
#include "base/file.h"

namespace hsarr::analysis {

// Replays the events before `event`, and gives a file with what `ranges` then hold, one after another; or nothing if
// the replay faults or hangs first.
using MemoryBefore = std::function<std::optional<File>(uint64_t event, const std::vector<Range>& ranges)>;

struct Trimmed {
  uint64_t snapshot_bytes = 0;
  uint64_t checked_bytes = 0;
};

// Throws Error if the replay does not get as far as the cut.
Trimmed trim(TraceReader& trace, const Cut& cut, const Footprints& seen, const MemoryBefore& memory_before,
             const std::filesystem::path& output);

}  // namespace hsarr::analysis
