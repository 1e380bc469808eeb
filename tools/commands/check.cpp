#include <fmt/core.h>

#include "analysis/check/lint.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {

int check(const TraceOptions& options) {
  TraceReader trace(options.trace);
  const analysis::Findings findings = analysis::lint(trace);
  options.json ? print_json(findings_json(findings)) : fmt::print("{}", findings_text(findings));
  return findings.listed.empty() ? status_of_no_fault_in(trace, options.trace) : kExitDiffers;
}

}  // namespace hsarr::tools
