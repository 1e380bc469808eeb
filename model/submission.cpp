#include "model/submission.h"

namespace hsarr {

Submission::Submission(Event event) {
  if (event.isPacket()) {
    const Packet packet = packet_of(event.getPacket());
    operation = event.getPacket().getOperation();
    queue = event.getPacket().getQueue();
    completion = packet.completion_signal();
    gate = packet.gate();
    has_barrier_bit = packet.has_barrier_bit();
  } else {
    operation = event.getCopy().getOperation();
    completion = event.getCopy().getCompletion();
    for (const uint64_t signal : event.getCopy().getDependencies()) gate.dependencies.push_back({signal});
  }
}

}  // namespace hsarr
