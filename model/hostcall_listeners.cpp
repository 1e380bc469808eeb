#include "model/hostcall_listeners.h"

#include "hsa/hostcall.h"
#include "model/walk.h"

namespace hsarr {

void HostcallListeners::apply(Event event) {
  if (event.isWait()) {
    for (const auto condition : event.getWait()) last_awaited_[event.getThread()] = condition.getSignal();
  } else if (event.isObserve() && is_doorbell(event.getObserve().getSignal())) {
    last_awaited_[event.getThread()] = event.getObserve().getSignal();  // The wait may have begun before a cut.
  } else if (event.isHostcallBuffer()) {
    if (doorbell_by_event_.empty()) find_doorbells();
    if (const uint64_t doorbell = doorbell_by_event_[events_]) doorbells_.insert(doorbell);
  } else if (event.isCreateSignal()) {
    doorbells_.erase(event.getCreateSignal().getHandle());
  }
  ++events_;
}

std::optional<uint64_t> HostcallListeners::doorbell_of(uint32_t thread) const {
  const auto found = last_awaited_.find(thread);
  return found != last_awaited_.end() && is_doorbell(found->second) ? std::optional(found->second) : std::nullopt;
}

// A buffer's contents come before the event that says what it is. So one pass finds where the doorbells are stored,
// and a second what was written there.
void HostcallListeners::find_doorbells() {
  const auto field_of = [](Event event) { return event.getHostcallBuffer() + offsetof(hostcall::Buffer, doorbell); };
  std::map<uint64_t, uint64_t> fields;  // What each holds, by address.
  for (const Event event : trace_.events()) {
    if (event.isHostcallBuffer()) fields[field_of(event)] = 0;
  }
  uint64_t number = 0;
  for (const Event event : trace_.events()) {
    if (event.isHostcallBuffer()) doorbell_by_event_[number] = fields[field_of(event)];
    ++number;
    if (!event.isWrite()) continue;
    const auto write = event.getWrite();
    const Range range = Range::of(write.getAddress(), write.getData().getSize());
    const auto first = fields.lower_bound(range.begin), end = fields.lower_bound(range.end);
    const std::optional<Bytes> bytes = first == end ? std::nullopt : stored_bytes(trace_, write.getData());
    for (auto field = first; bytes && field != end; ++field) {
      field->second = value_at<uint64_t>(*bytes, field->first - range.begin);
    }
  }
}

}  // namespace hsarr
