#include <fmt/core.h>

#include "analysis/check/lint.h"
#include "model/open_job.h"
#include "tools/commands/commands.h"

namespace hsarr::tools {

int check(const JobReadingOptions& options) {
  const OpenJob traces(options.job.with(options.trace));
  analysis::Findings all;
  if (traces.job() && !traces.job()->missing().empty())
    all.add({.kind = FindingKind::unsupported, .message = traces.job()->missing()});
  for (const Member& member : traces.members()) all.add(analysis::lint(member.trace), member.rank);
  options.json ? print_json(findings_json(all)) : fmt::print("{}", findings_text(all));
  if (!all.listed.empty()) return kExitDiffers;
  int status = kExitOk;
  for (const Member& member : traces.members())
    status = std::max(status, status_of_no_fault_in(member.trace, member.trace.path()));
  return status;
}

}  // namespace hsarr::tools
