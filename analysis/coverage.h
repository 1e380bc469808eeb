#pragma once

// What hsarr does with each HSA function, from the table in format/functions.def.

#include <string>

#include "analysis/json.h"

namespace hsarr::analysis {

std::string coverage_text();
Json coverage_json();
std::string coverage_page();  // docs/api.md

}  // namespace hsarr::analysis
