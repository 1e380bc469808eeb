#pragma once

// Whether a trace is the user's own: recorded by this user on this machine, or made here from such a trace.
//
// Whoever sends a file chooses all that is in it, so the answer comes from a register in the user's state folder. It
// holds a keyed hash of each of the user's own traces.

#include <filesystem>

namespace hsarr::engine {

// False if in doubt.
bool is_own_trace(const std::filesystem::path& trace);

// If the register cannot be written, the trace counts as a stranger's.
void register_own_trace(const std::filesystem::path& trace);

// For a trace that was made from another. It is the user's own only if that one is.
void inherit_origin(const std::filesystem::path& derived, const std::filesystem::path& source);

}  // namespace hsarr::engine
