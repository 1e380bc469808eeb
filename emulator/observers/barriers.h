#pragma once

// Finds threads that leave, or branch round, a barrier that the rest of their workgroup reaches. The hardware counts
// waves and not threads, and lets any barrier stand for any other, so none of this hangs.

#include "emulator/observers/search.h"

namespace hsarr::isa {

std::unique_ptr<Search> search_barriers(Subject subject);

}  // namespace hsarr::isa
