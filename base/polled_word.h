#pragma once

#include <cstdint>

#include "base/fields.h"

namespace hsarr {

// A word of shared memory that hung waves read again and again.
struct PolledWord {
  enum class Relation { unknown, equal, other_than, at_least, at_most };

  uint32_t value = 0;
  Relation relation = Relation::unknown;  // Of the value that would release them, to `awaited`.
  uint32_t awaited = 0;

  // A counter has gone past the value that they wait for.
  bool is_overshot() const { return relation == Relation::equal && static_cast<int32_t>(value - awaited) > 0; }
  bool operator==(const PolledWord&) const = default;
};
HSARR_FIELDS(PolledWord, value, relation, awaited);

}  // namespace hsarr
