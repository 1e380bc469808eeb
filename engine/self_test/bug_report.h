#pragma once

// The file that `hsarr doctor` leaves, to attach to a bug.

#include "engine/self_test/diagnosis.h"

namespace hsarr::engine {

// Writes the diagnosis, a description of the machine, and the debug log. With no path, makes a new file in
// `usual_folder`. Gives the file's path.
std::filesystem::path write_bug_report(const Diagnosis& diagnosis, std::filesystem::path path,
                                       const std::filesystem::path& usual_folder);

}  // namespace hsarr::engine
