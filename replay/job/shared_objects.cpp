#include "replay/job/shared_objects.h"

#include "replay/runtime/malformed.h"

namespace hsarr::replay {

void SharedObjects::attach(const Share& share, Range allocation) {
  const Offer offer = peers_.take(share.object).first;
  memory_.attach(allocation, Range::of(share.local.begin - share.offset - offer.lead, offer.size), offer.handle);
}

void SharedObjects::share() {
  for (const Share* share : shares_.joined_by_event()) {
    if (share->kind == Share::Kind::VMEM && share->has_addresses()) continue;  // A mapping follows its handle.
    share->can_be_offered() ? offer(*share) : take(*share);
  }
}

// Only a whole allocation can be offered, and here that is the block. So a dmabuf goes through IPC too.
void SharedObjects::offer(const Share& share) {
  Offer offer{share.object};
  int file = -1;
  if (share.kind == Share::Kind::SIGNAL) {
    runtime_.require(hsa_amd_ipc_signal_create, context_.handles.at("signal", share.local.begin), offer.handle.data());
  } else if (share.kind == Share::Kind::VMEM) {
    runtime_.require(hsa_amd_vmem_export_shareable_handle, &file, context_.handles.at("vmem", share.local.begin), 0);
  } else {
    const Range block = memory_.block_at(share.local.begin);
    if (block.empty()) throw malformed("offers memory at {:#x} that it does not have", share.local.begin);
    offer.size = block.size();
    offer.lead = share.local.begin - share.offset - block.begin;
    runtime_.require(hsa_amd_ipc_memory_create, block.begin, block.size(), offer.handle.data());
  }
  peers_.offer(offer, File(file));
  peers_.note_change();
}

void SharedObjects::take(const Share& share) {
  if (share.kind == Share::Kind::SIGNAL)
    return signals_.attach(share.local.begin, peers_.take(share.object).first.handle);
  if (share.kind != Share::Kind::VMEM) return;
  Live handle{};
  runtime_.require(hsa_amd_vmem_import_shareable_handle, peers_.take(share.object).second.descriptor(), &handle);
  context_.handles.bind("vmem", share.local.begin, handle);
}

void SharedObjects::finished(const ScheduledOperation& operation) {
  if (!operation.copy || !context_.request.lists_shared_uses) return;
  const schema::Copy::Reader copy = operation.copy->getRoot<schema::Copy>();
  using enum schema::Copy::Kind;
  if (copy.getKind() == PREFETCH) return;
  for (const Range row : copy.getKind() == FILL ? std::vector<Range>() : rows_of(copy, copy.getSource()))
    list(operation.number, operation.event, row, copy.getKind() == SWAP);
  for (const Range row : rows_of(copy, copy.getDestination())) list(operation.number, operation.event, row, true);
}

void SharedObjects::host_wrote(Range range) {
  if (shares_.is_joined(range)) peers_.note_change();
  list(0, context_.state.events(), range, true);
}

void SharedObjects::list(uint64_t operation, uint64_t event, Range range, bool writes) {
  if (!context_.request.lists_shared_uses || !shares_.is_joined(range)) return;
  const auto stamp = static_cast<uint64_t>(Clock::now().time_since_epoch().count());
  context_.result.shared_uses.push_back({stamp, operation, event, range, writes});
}

}  // namespace hsarr::replay
