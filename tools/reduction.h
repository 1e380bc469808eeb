#pragma once

// What trim, minimize and the C++ export share.

#include "analysis/reduce/steps.h"
#include "analysis/reduce/supplies.h"
#include "tools/commands.h"
#include "tools/replay_runner.h"

namespace hsarr::tools {

// Throws Error if `output` is the input, or cannot be written.
void require_new_output(const std::filesystem::path& input, const std::filesystem::path& output);

struct SurveyedReplay {
  replay::Result result;
  std::string place;                // Of the wave that stopped.
  analysis::Footprints footprints;  // Empty on a real GPU.
};
SurveyedReplay replay_for_footprints(const ReplayRunner& runner, const replay::Request& request,
                                     Dependencies dependencies);

analysis::Supplies supplies_of(const replay::Result& result);

}  // namespace hsarr::tools
