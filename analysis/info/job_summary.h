#pragma once

// What `hsarr info` and the report say of a job, above the summaries of its ranks.

#include "analysis/info/summary.h"
#include "model/open_job.h"

namespace hsarr::analysis {

std::vector<Summary> summaries_of(const Members& members, const CodeInspector& inspect);

// The summaries are those of its ranks, in order.
SummaryRows job_rows(const Job& job, const std::vector<Summary>& summaries);
std::string job_text(const Job& job, const std::vector<Summary>& summaries);
Json job_json(const Job& job, const std::vector<Summary>& summaries);

}  // namespace hsarr::analysis
