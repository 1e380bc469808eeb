#pragma once

#include "analysis/json.h"
#include "model/origin.h"

namespace hsarr::analysis {

// The middle of a long chain is left out.
std::string origins_text(const Origins& origins);
Json origins_json(const Origins& origins);

}  // namespace hsarr::analysis
