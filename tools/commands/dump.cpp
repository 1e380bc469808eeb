#include "analysis/dump/dump.h"

#include <fmt/core.h>

#include "tools/commands/commands.h"

namespace hsarr::tools {

int dump(const DumpOptions& options) {
  TraceReader trace(options.trace);
  analysis::dump(trace, {.json = options.json, .data = options.data, .effects_only = options.effects}, stdout);

  if (!trace.complete()) warn("{} is incomplete: {}", options.trace.string(), trace.shortfall());
  return kExitOk;
}

}  // namespace hsarr::tools
