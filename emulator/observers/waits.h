#pragma once

// Finds registers that are used while an earlier instruction may still be writing them. The hardware does not hold a
// wave back for a load or a matrix product; the code must, by s_waitcnt and by wait states.

#include "emulator/observers/search.h"

namespace hsarr::isa {

std::unique_ptr<Search> search_waits(Subject subject);

}  // namespace hsarr::isa
