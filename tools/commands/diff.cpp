#include "analysis/diff/diff.h"

#include <fmt/core.h>

#include "tools/commands/commands.h"

namespace hsarr::tools {

int diff(const DiffOptions& options) {
  TraceReader a(options.a);
  TraceReader b(options.b);
  const analysis::Comparison comparison = analysis::compare(a, b);
  options.json ? print_json(comparison_json(comparison)) : fmt::print("{}", comparison_text(comparison));
  if (!comparison.differences.empty()) return kExitDiffers;
  return std::max(status_of_no_fault_in(a, options.a), status_of_no_fault_in(b, options.b));
}

}  // namespace hsarr::tools
