#pragma once

#include "analysis/info/summary.h"
#include "model/origin.h"
#include "replay/request.h"

namespace hsarr::analysis {

struct Verdict {
  std::optional<replay::Result> result;
  std::string circumstances;       // Where it was replayed, or why it was not.
  std::optional<Origins> origins;  // Of the failure's value.
};

// One page that needs no other file and no network. Its size is bounded, however long the trace.
std::string html_report(TraceReader& trace, const Summary& summary, const Verdict& verdict);

}  // namespace hsarr::analysis
