#pragma once

#include "analysis/json.h"
#include "model/open_job.h"

namespace hsarr::analysis {

// The timeline as report.html draws it. Beyond `limit` spans, or points of memory, neighbours are merged.
Json chart_data(const Members& members, size_t limit = 150'000);

}  // namespace hsarr::analysis
