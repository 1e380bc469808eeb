#pragma once

#include "base/bytes.h"

namespace hsarr::capture {

// The calling thread's stack above the recorder, a frame to a line: "file+0xoffset symbol". Valid until the next call;
// the caller holds the recorder's lock.
ByteView backtrace();

}  // namespace hsarr::capture
