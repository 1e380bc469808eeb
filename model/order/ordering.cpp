#include "model/order/ordering.h"

namespace hsarr {

Ordering::Ordering(TraceReader& trace, Evidence evidence) {
  WorkModel model(evidence, [&](const WorkModel::Node& operation) {
    if (!operation.is_barrier)
      starts_.set(operation.number, {operation.place, places_.append(operation.earlier.ranges())});
  });
  for (const Event event : trace.events()) model.apply(event);
}

bool Ordering::before(uint64_t first, uint64_t second) const {
  const Start *earlier = starts_.find(first), *later = starts_.find(second);
  return earlier && later && PlaceSet::contains(places_[later->earlier], earlier->place);
}

}  // namespace hsarr
