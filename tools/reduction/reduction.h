#pragma once

// What trim, minimize and the C++ export share.

#include "analysis/reduce/steps.h"
#include "analysis/reduce/supplies.h"
#include "tools/replay/investigation.h"

namespace hsarr::tools {

// Throws Error if `output` is the input, or cannot be written.
void require_new_output(const std::filesystem::path& input, const std::filesystem::path& output);

// An inquiry that fills `footprints`, if those are wanted and the device can tell.
Inquiry asking_for(analysis::Footprints& footprints, Dependencies dependencies);

analysis::Supplies supplies_of(const replay::Result& result);

}  // namespace hsarr::tools
