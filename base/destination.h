#pragma once

// What the name of an output stands for: a regular file, perhaps behind links, or a stream. A stream is a device, a
// pipe or an open descriptor such as /dev/stdout, and is written to but never replaced.

#include <optional>

#include "base/file.h"

namespace hsarr {

// The file, which need not exist yet, or nothing for a stream. Throws Error if the name can be neither.
std::optional<std::filesystem::path> file_behind(const std::filesystem::path& output);

// Where to prepare what will be sent to a stream.
std::filesystem::path folder_for_staging();

// Throws Error, or std::system_error if the reader of a pipe has gone.
void send_to_stream(const File& contents, const std::filesystem::path& stream);

}  // namespace hsarr
