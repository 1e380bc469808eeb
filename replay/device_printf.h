#pragma once

#include <span>
#include <string>

#include "format/bytes.h"

namespace hsarr::replay {

// The text of a kernel's printf message: a word that chooses the stream, the format, then the arguments. Strings are
// padded to 8 bytes, and everything else takes 8.
std::string format_device_message(ByteView message);

}  // namespace hsarr::replay
