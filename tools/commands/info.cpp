#include <fmt/core.h>

#include "analysis/info/job_summary.h"
#include "tools/commands/commands.h"
#include "tools/commands/inspect_code.h"

namespace hsarr::tools {

int info(const JobReadingOptions& options) {
  const OpenJob traces(options.job.with(options.trace));
  const std::vector<analysis::Summary> summaries = analysis::summaries_of(traces.members(), inspect_code);
  if (const Job* job = traces.job()) {
    options.json ? print_json(job_json(*job, summaries)) : fmt::print("{}", job_text(*job, summaries));
  } else {
    options.json ? print_json(summary_json(summaries[0])) : fmt::print("{}", summary_text(summaries[0]));
  }
  return kExitOk;
}

}  // namespace hsarr::tools
