#pragma once

#include <fmt/format.h>

#include "hsa/value_types.h"

namespace hsarr {

// The C name of an hsa_status_t, or else its number.
inline std::string status_name(uint32_t status) {
  const Enumerator* known = value_type("status").find(status);
  return known ? fmt::format("{}{}", known->prefix, known->name) : fmt::format("status {:#x}", status);
}

}  // namespace hsarr
