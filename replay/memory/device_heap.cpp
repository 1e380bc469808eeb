#include "replay/memory/device_heap.h"

namespace hsarr::replay {

void DeviceHeap::add(uint64_t address, uint64_t size, Live pool) {
  newest_ = Range::of(address, size);
  if (address != 0) pool_ = pool;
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

std::optional<uint64_t> DeviceHeap::lend(uint64_t size, bool must_go_on) {
  const auto found = ready_.lower_bound(size);
  // A larger one is another wave's, unless HIP rounded the size up.
  if (found != ready_.end() && (found->first == size || !context_.survey.allocation_sizes.contains(size))) {
    const uint64_t address = ready_.extract(found).mapped();
    if (address != 0) lent_.insert(address);
    return address;
  }
  if (!must_go_on && (!owed_.contains(size) || owed_[size] <= 0)) return std::nullopt;
  --owed_[size];
  return make_stand_in(size);
}

uint64_t DeviceHeap::make_stand_in(uint64_t size) {
  const std::vector<Live>& gpus = context_.machine.gpus();
  uint64_t address = 0;
  if (context_.runtime.status_of(hsa_amd_memory_pool_allocate, pool_, size, 0, &address) != 0) return 0;
  context_.runtime.status_of(hsa_amd_agents_allow_access, gpus.size(), gpus.data(), nullptr, address);
  stand_ins_.insert(address);
  return address;
}

void DeviceHeap::take_back(uint64_t address) {
  lent_.erase(address);
  if (stand_ins_.erase(address) != 0) context_.runtime.require(hsa_amd_memory_pool_free, address);
}

void DeviceHeap::forget(Range allocation) {
  lent_.erase(lent_.lower_bound(allocation.begin), lent_.lower_bound(allocation.end));
  const auto [first, last] = ready_.equal_range(allocation.size());
  const auto unused = std::find_if(first, last, [&](const auto& entry) { return entry.second == allocation.begin; });
  if (unused != last) {
    ++owed_[allocation.size()];
    ready_.erase(unused);
  }
  if (allocation.begin == 0) ready_.clear();  // All of memory is going.
}

}  // namespace hsarr::replay
