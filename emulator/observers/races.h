#pragma once

// Finds races within a dispatch, in LDS and in global memory. Whether one shows does not depend on which wave won.

#include "emulator/observers/search.h"

namespace hsarr::isa {

std::unique_ptr<Search> search_races(Subject subject);

}  // namespace hsarr::isa
