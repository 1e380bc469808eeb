#pragma once

#include <functional>
#include <string>

#include "base/bytes.h"

namespace hsarr::capture {

// Gives a space, and what else is known of the return address at this offset of this file.
using FrameDescriber = std::function<std::string(const std::string& path, uint64_t offset)>;

// The calling thread's stack above the recorder, a frame to a line: "file+0xoffset function at path:line". Valid until
// the next call; only under the recorder's lock.
ByteView backtrace(const FrameDescriber& describe);

}  // namespace hsarr::capture
