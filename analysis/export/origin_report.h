#pragma once

#include "analysis/json.h"
#include "model/origin.h"

namespace hsarr::analysis {

std::string coordinates_text(const std::array<uint32_t, 3>& id);  // "3", "(3, 1, 0)"

// The middle of a long chain is left out.
std::string origins_text(const Origins& origins);
Json origins_json(const Origins& origins);

}  // namespace hsarr::analysis
