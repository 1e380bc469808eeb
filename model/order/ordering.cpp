#include "model/order/ordering.h"

namespace hsarr {

Ordering::Ordering(TraceReader& trace, Evidence evidence) {
  WorkModel model(evidence, [&](const WorkModel::Node& operation) {
    if (!operation.is_barrier) starts_[operation.number] = {operation.place, operation.earlier};
  });
  for (const Event event : trace.events()) model.apply(event);
}

bool Ordering::before(uint64_t first, uint64_t second) const {
  const auto earlier = starts_.find(first);
  const auto later = starts_.find(second);
  return earlier != starts_.end() && later != starts_.end() && later->second.earlier.contains(earlier->second.place);
}

}  // namespace hsarr
