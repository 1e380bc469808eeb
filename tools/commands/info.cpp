#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analysis/info/summary.h"
#include "tools/commands/commands.h"
#include "tools/inspect_code.h"

namespace hsarr::tools {

int info(const TraceOptions& options) {
  TraceReader trace(options.trace);
  const analysis::Summary summary = analysis::summarize(trace, inspect_code);
  fmt::print("{}", options.json ? summary_json(summary).dump(2) + "\n" : summary_text(summary));
  return kExitOk;
}

}  // namespace hsarr::tools
