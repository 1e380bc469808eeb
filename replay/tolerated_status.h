#pragma once

#include <string_view>

namespace hsarr::replay {

// Starts the note about a call that succeeded in the recording and fails here, as it may on another stack.
constexpr std::string_view kToleratedStatus = "Perhaps because this stack is another, ";

}  // namespace hsarr::replay
