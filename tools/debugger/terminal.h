#pragma once

// The debugger at a prompt, or on commands from flags and standard input.

#include "engine/debug/history.h"

namespace hsarr::tools {

// With `is_batch` it ends after `commands`. Gives the exit status: a command that failed counts unless a person typed
// it.
int debug_in_terminal(engine::HistoryOptions options, const std::vector<std::string>& commands, bool is_batch);

}  // namespace hsarr::tools
