#pragma once

#include <span>

#include "format/trace_reader.h"

namespace hsarr::fuzz {

// What each command does with a trace, apart from replaying it. The answers are thrown away.
using Analysis = void (*)(TraceReader& trace);
std::span<const Analysis> analyses();

}  // namespace hsarr::fuzz
