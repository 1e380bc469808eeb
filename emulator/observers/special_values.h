#pragma once

// Follows NaNs or infinities through each workgroup, from the operation that makes one to the store that lets it out.
// Most are thrown away again: division and the maths library make them in branches that they do not take.

#include "emulator/observers/search.h"

namespace hsarr::isa {

// Also for a NaN that is loaded, and then computed with.
std::unique_ptr<Search> search_nans(Subject subject);
// An infinity is followed further when it turns into a NaN.
std::unique_ptr<Search> search_infinities(Subject subject);

}  // namespace hsarr::isa
