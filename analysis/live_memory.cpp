#include "analysis/live_memory.h"

namespace hsarr::analysis {

bool LiveMemory::apply(Event event) {
  if (event.isStop()) *this = {};
  if (event.isFree()) release(event.getFree());
  if (event.isAllocate()) {
    using Kind = schema::Allocation::Kind;
    const auto allocation = event.getAllocate();
    const bool on_device = allocation.getKind() == Kind::DEVICE || allocation.getKind() == Kind::MAPPED;
    release(allocation.getAddress());
    const MemoryUse added{1, on_device ? 0 : allocation.getSize(), on_device ? allocation.getSize() : 0};
    allocations_[allocation.getAddress()] = added;
    use_ = {use_.buffers + 1, use_.host_bytes + added.host_bytes, use_.device_bytes + added.device_bytes};
  }
  return event.isStop() || event.isFree() || event.isAllocate();
}

void LiveMemory::release(uint64_t address) {
  if (const auto node = allocations_.extract(address)) {
    const MemoryUse& gone = node.mapped();
    use_ = {use_.buffers - 1, use_.host_bytes - gone.host_bytes, use_.device_bytes - gone.device_bytes};
  }
}

}  // namespace hsarr::analysis
