#pragma once

#include "engine/debug/history.h"

namespace hsarr::tools {

// Serves the Debug Adapter Protocol on standard input and output, until the editor leaves. Its launch request may name
// another trace than `options` do.
void serve_debug_adapter(engine::HistoryOptions options);

}  // namespace hsarr::tools
