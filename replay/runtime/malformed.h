#pragma once

#include <fmt/core.h>

#include "hsarr/error.h"

namespace hsarr::replay {

// For a trace whose checksums are sound, but that says what no program can have done. The text follows "it".
template <typename... Values>
Error malformed(fmt::format_string<Values...> claim, Values&&... values) {
  return Error(fmt::format("the trace is malformed: it {}; record it again",
                           fmt::format(claim, std::forward<Values>(values)...)));
}

}  // namespace hsarr::replay
