#pragma once

#include <string>
#include <vector>

namespace hsarr::analysis {

bool is_in_library(const std::string& line);  // Or a path alone.

// Of a "path:line" and the places that it was called from, the innermost that is the user's own. In a library's own
// code, it is the innermost in the outermost's file. The list must not be empty.
const std::string& own_line(const std::vector<std::string>& innermost_first);

}  // namespace hsarr::analysis
