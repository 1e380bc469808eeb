#pragma once

#include <nlohmann/json.hpp>

#include "base/receipt.h"

namespace hsarr {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Probe::Span, address, size)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Probe, arguments, memory)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Receipt, correlation, packet, arguments, before, after)

}  // namespace hsarr
