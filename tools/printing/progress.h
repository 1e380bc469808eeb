#pragma once

// A line on the terminal that says what long work is doing.

#include <string_view>

namespace hsarr::tools {

// Cheap enough to call very often. It shows nothing in the first moments.
void show_progress(std::string_view activity);
void show_progress_or_stop(std::string_view activity);  // Throws Interrupted if hsarr was told to stop.
void clear_progress();

}  // namespace hsarr::tools
