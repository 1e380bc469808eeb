#pragma once

#include "base/bytes.h"

namespace hsarr::replay {

// ROCr's loader trusts a code object: it follows its offsets and writes where its segments and relocations say. This
// throws Error unless all of those stay within the file and the block that it is loaded to, whose size it returns.
uint64_t require_loadable(ByteView elf);

}  // namespace hsarr::replay
