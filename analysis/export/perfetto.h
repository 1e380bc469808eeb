#pragma once

#include "model/open_job.h"

namespace hsarr::analysis {

// Writes the timeline in the JSON trace event format, which ui.perfetto.dev and chrome://tracing open.
void export_perfetto(const Members& members, const std::filesystem::path& path);

}  // namespace hsarr::analysis
