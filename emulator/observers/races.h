#pragma once

// Finds races within a dispatch, in LDS and in global memory. Whether one shows does not depend on which wave won.

#include "emulator/observers/allocations.h"
#include "emulator/observers/search.h"

namespace hsarr::isa {

std::unique_ptr<Search> search_races(Subject subject, const Allocations& allocations);

}  // namespace hsarr::isa
