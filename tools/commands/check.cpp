#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "analysis/check/lint.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {

int check(const TraceOptions& options) {
  TraceReader trace(options.trace);
  const analysis::Findings findings = analysis::lint(trace);
  fmt::print("{}", options.json ? findings_json(findings).dump(2) + "\n" : findings_text(findings));
  return findings.listed.empty() ? kExitOk : kExitDiffers;
}

}  // namespace hsarr::tools
