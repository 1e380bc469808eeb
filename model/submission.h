#pragma once

#include "format/event.h"
#include "hsa/packet.h"

namespace hsarr {

constexpr uint64_t kSignalValueOffset = 8;  // In an amd_signal_t, whose address is the handle.

inline Packet packet_of(schema::Packet::Reader recorded) { return Packet(view(recorded.getBytes())); }
inline uint64_t kernel_object_of(schema::Packet::Reader dispatch) {
  return packet_of(dispatch).dispatch().kernel_object;
}

inline bool is_submission(Event event) { return event.isPacket() || event.isCopy(); }

inline uint64_t operation_of(Event submission) {
  return submission.isCopy() ? submission.getCopy().getOperation() : submission.getPacket().getOperation();
}

// How a packet or a copy takes part in the ordering.
struct Submission {
  explicit Submission(Event event);

  uint64_t operation = 0;
  uint64_t queue = 0;  // 0 for a copy.
  uint64_t completion = 0;
  Gate gate;
  bool has_barrier_bit = false;
};

}  // namespace hsarr
