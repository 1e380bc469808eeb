#pragma once

// Order between operations that share memory, which one trace has and another lacks.

#include "analysis/diff/work_list.h"

namespace hsarr::analysis {

// An operation is compared with so many of the latest that used the same buffer.
constexpr size_t kRecentUsers = 64;

struct LostOrder {
  size_t first = 0;  // Items of the list that has the order.
  size_t second = 0;
  Region shared;
};

struct LostOrders {
  std::optional<LostOrder> enforced;  // The first one that does not depend on timing.
  std::optional<LostOrder> by_timing;
  bool left_some_out = false;  // Because of kRecentUsers.
};

// `counterparts` gives, for each item of `from`, its index in `in`.
LostOrders lost_orders(const WorkList& from, const WorkList& in, const SpilledVector<size_t>& counterparts);

}  // namespace hsarr::analysis
