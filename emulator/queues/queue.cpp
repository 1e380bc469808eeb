#include "emulator/queues/queue.h"

namespace hsarr::emulator {
namespace {

// The GPU translates 48-bit addresses, sign-extended. Any other never gets as far as the page table.
bool is_canonical(uint64_t address) {
  return static_cast<int64_t>(address << 16) >> 16 == static_cast<int64_t>(address);
}

}  // namespace

Queue::Step Queue::step(Hold hold) {
  if (suspended_ || stopped_ || gpu_.halted || is_held(hold)) return Step::idle;
  try {
    return advance();
  } catch (const PageFault& fault) {
    stop({.kind = StopRecord::Kind::memory_fault, .address = fault.address, .is_write = fault.access == Access::write},
         QueueError::aperture);
  } catch (const MalformedPacket& packet) {
    stop({.kind = StopRecord::Kind::malformed_packet, .field = packet.field, .value = packet.value}, packet.error);
  }
  return Step::advanced;
}

void Queue::stop(StopRecord record, QueueError error) {
  stopped_ = true;
  record.work = work();
  gpu_.reporter.report(record);
  if (record.kind == StopRecord::Kind::memory_fault && is_canonical(record.address)) {
    gpu_.halted = true;
    const bool read_only = gpu_.memory.find(record.address).has_value();
    faulted_page_ = record.address & ~(kPageSize - 1);
    gpu_.interrupts.memory_fault(gpu_.index, *faulted_page_, read_only);
    return;
  }
  try {
    raise(error);
  } catch (const PageFault& fault) {
    gpu_.halted = true;
    gpu_.interrupts.memory_fault(gpu_.index, fault.address & ~(kPageSize - 1), false);
  }
}

}  // namespace hsarr::emulator
