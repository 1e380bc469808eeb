#pragma once

// One replay's result, for scripts and for people.

#include <nlohmann/json_fwd.hpp>

#include "replay/request.h"
#include "tools/device.h"

namespace hsarr::tools {

nlohmann::ordered_json to_json(const replay::Failure& failure);
nlohmann::ordered_json to_json(const replay::Result& result, DeviceKind device);

std::string to_text(const replay::Result& result, DeviceKind device);

}  // namespace hsarr::tools
