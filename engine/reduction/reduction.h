#pragma once

// What trim, minimize and the C++ export share.

#include "analysis/reduce/steps.h"
#include "analysis/reduce/supplies.h"
#include "engine/replay/investigation.h"

namespace hsarr::engine {

// How to learn what a dispatch depends on.
enum class Dependencies {
  accesses,  // From what it read and wrote, which only the emulator tells.
  pointers,  // From the pointers in its arguments.
};

struct ReductionOptions {
  DeviceOptions device;
  std::filesystem::path trace;
  std::filesystem::path output;
  Dependencies dependencies = Dependencies::accesses;
};

analysis::Footprint footprint_of(const analysis::KernelAccesses& accesses);

// An inquiry that fills `footprints`, if those are wanted and the device can tell.
InvestigationOptions asking_for(analysis::Footprints& footprints, Dependencies dependencies);

analysis::Supplies supplies_of(const replay::Result& result);

}  // namespace hsarr::engine
