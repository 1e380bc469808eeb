#pragma once

// A replay's result, for a person and for the shell.

#include "engine/replay/report.h"

namespace hsarr::tools {

int exit_status(const replay::Result& result);
std::string finding_text(const Finding& finding);
std::string replay_text(const replay::Result& result, engine::DeviceKind device);
std::string repeats_text(const engine::Repeats& repeats);

}  // namespace hsarr::tools
