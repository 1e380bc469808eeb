#include <fmt/core.h>

#include "analysis/info/summary.h"
#include "tools/commands/commands.h"
#include "tools/commands/inspect_code.h"

namespace hsarr::tools {

int info(const TraceOptions& options) {
  TraceReader trace(options.trace);
  const analysis::Summary summary = analysis::summarize(trace, inspect_code);
  options.json ? print_json(summary_json(summary)) : fmt::print("{}", summary_text(summary));
  return kExitOk;
}

}  // namespace hsarr::tools
