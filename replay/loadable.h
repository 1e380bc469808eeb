#pragma once

#include "format/bytes.h"

namespace hsarr::replay {

// ROCr's loader trusts a code object: it follows its offsets and writes where its segments and relocations say. This
// throws Error unless all of those stay within the file and the block that it is loaded to.
void require_loadable(ByteView elf);

}  // namespace hsarr::replay
