#pragma once

#include <cstdint>

#include "base/fields.h"

namespace hsarr {

// Bytes of unknown writer that a replay took from the trace.
struct Supply {
  uint64_t event = 0;
  uint64_t address = 0;
  uint64_t size = 0;

  bool operator==(const Supply&) const = default;
};
HSARR_FIELDS(Supply, event, address, size);

}  // namespace hsarr
