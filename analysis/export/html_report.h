#pragma once

#include "analysis/info/job_summary.h"
#include "model/origin.h"
#include "replay/request.h"

namespace hsarr::analysis {

struct Verdict {
  std::optional<replay::Result> result;
  std::string circumstances;       // Where it was replayed, or why it was not.
  std::optional<Origins> origins;  // Of the failure's value.
};

// One page that needs no other file and no network. Its size is bounded, however long the trace.
std::string html_report(const Members& members, const std::vector<Summary>& summaries, const Verdict& verdict,
                        const Job* job = nullptr);

}  // namespace hsarr::analysis
