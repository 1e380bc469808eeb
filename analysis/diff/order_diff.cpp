#include "analysis/diff/order_diff.h"

#include "analysis/diff/alignment.h"
#include "model/order/ordering.h"

namespace hsarr::analysis {
namespace {

// Calls visit(earlier, later, region) for each item and those before it that it may conflict with. One that is ordered
// before a later user of the same bytes is left to that one. Returns false if there were too many to keep.
template <typename Visit>
bool for_each_conflict(const WorkList& list, const Ordering& ordering, Visit visit) {
  const SpilledVector<WorkItem>& items = list.items();
  bool kept_all = true;
  struct User {
    size_t item;
    const Use* use;
  };
  std::unordered_map<uint64_t, std::vector<User>> users_by_region;
  for (size_t i = 0; i < items.size(); ++i) {
    for (const Use& use : list.uses_of(items[i])) {
      std::vector<User>& users = users_by_region[use.region.id];
      for (const User& user : users) {
        const bool conflicts = (use.may_write || user.use->may_write) && use.bytes.overlaps(user.use->bytes);
        if (conflicts && user.item != i) visit(user.item, i, use.region);
      }
      std::erase_if(users, [&](const User& user) {
        const WorkItem& earlier = items[user.item];
        if (earlier.queue != 0 && earlier.queue == items[i].queue) return true;
        const bool covers = use.bytes.contains(user.use->bytes) && (use.may_write || !user.use->may_write);
        return covers && ordering.before(earlier.operation, items[i].operation);
      });
      if (users.size() == kRecentUsers) {
        kept_all &= ordering.before(items[users.front().item].operation, items[i].operation);
        users.erase(users.begin());
      }
      users.push_back({i, &use});
    }
  }
  return kept_all;
}

}  // namespace

LostOrders lost_orders(const WorkList& from, const WorkList& in, const SpilledVector<size_t>& counterparts) {
  const auto has = [&](const Ordering& ordering, const LostOrder& order) {
    return ordering.before(from.items()[order.first].operation, from.items()[order.second].operation);
  };
  std::vector<LostOrder> lost;
  LostOrders firsts;
  {
    const Ordering own(from.trace());
    const Ordering other(in.trace());
    firsts.left_some_out = !for_each_conflict(from, own, [&](size_t earlier, size_t later, const Region& region) {
      if (counterparts[earlier] == Alignment::kNone || counterparts[later] == Alignment::kNone) return;
      for (const LostOrder& order : {LostOrder{earlier, later, region}, LostOrder{later, earlier, region}}) {
        if (has(own, order) && !other.before(in.items()[counterparts[order.first]].operation,
                                             in.items()[counterparts[order.second]].operation)) {
          lost.push_back(order);
        }
      }
    });
  }
  if (lost.empty()) return firsts;
  const Ordering enforced(from.trace(), Evidence::enforced);
  for (const LostOrder& order : lost) {
    // HIP waits for whatever another thread happened to submit last, so even a barrier between threads may be chance.
    const bool one_thread = from.items()[order.first].thread == from.items()[order.second].thread;
    auto& first = one_thread && has(enforced, order) ? firsts.enforced : firsts.by_timing;
    if (!first) first = order;
  }
  return firsts;
}

}  // namespace hsarr::analysis
