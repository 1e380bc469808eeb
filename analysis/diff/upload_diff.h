#pragma once

#include "analysis/diff/work_list.h"

namespace hsarr::analysis {

// How the bytes that the host gave two like operations differ, as in "at offset 8: the 32-bit word there is 3 in A and
// 4 in B". Nothing if they do so only in addresses.
std::optional<std::string> upload_difference(const WorkList& a, const WorkItem& in_a, const WorkList& b,
                                             const WorkItem& in_b);

}  // namespace hsarr::analysis
