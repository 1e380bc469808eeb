#pragma once

#include "format/trace_reader.h"

namespace hsarr::analysis {

// Writes the timeline in the JSON trace event format, which ui.perfetto.dev and chrome://tracing open.
void export_perfetto(TraceReader& trace, const std::filesystem::path& path);

}  // namespace hsarr::analysis
