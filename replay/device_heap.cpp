#include "replay/device_heap.h"

namespace hsarr::replay {

void DeviceHeap::add(uint64_t address, uint64_t size) {
  newest_ = Range::of(address, size);
  if (address != 0) out_.insert(address);
}

// Memory that was used before is followed by its stale contents, which must not land on a kernel's work.
void DeviceHeap::advance_to(Event event) {
  if (!newest_) return;
  const bool fills_it = event.isWrite() && event.getWrite().getWriter() == schema::Write::Writer::SNAPSHOT &&
                        newest_->contains(event.getWrite().getAddress());
  if (fills_it) return;
  ready_.emplace(newest_->size(), newest_->begin);
  newest_.reset();
}

std::optional<uint64_t> DeviceHeap::lend(uint64_t size) {
  const auto found = ready_.lower_bound(size);
  if (found == ready_.end()) return std::nullopt;
  // A larger one is another wave's, unless HIP rounded the size up.
  if (found->first != size && survey_.allocation_sizes.contains(size)) return std::nullopt;
  return ready_.extract(found).mapped();
}

void DeviceHeap::forget(Range allocation) {
  const auto first = out_.lower_bound(allocation.begin), last = out_.lower_bound(allocation.end);
  if (first == last) return;
  out_.erase(first, last);
  std::erase_if(ready_, [&](const auto& entry) { return entry.second != 0 && allocation.contains(entry.second); });
}

}  // namespace hsarr::replay
