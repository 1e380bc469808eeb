#pragma once

#include "base/file.h"
#include "format/event.h"
#include "hsa/packet.h"
#include "model/finding.h"
#include "replay/runtime/lookout.h"
#include "replay/runtime/signal.h"

namespace hsarr::replay {

// A packet or a copy, from when the trace submits it until it has finished in the replay.
struct ScheduledOperation {
  uint64_t number = 0;
  uint64_t event = 0;
  uint64_t time = 0;   // In the recording.
  uint64_t queue = 0;  // 0 for a copy.

  Packet packet;
  std::unique_ptr<capnp::MallocMessageBuilder> copy;  // Holds a schema::Copy.

  std::optional<uint64_t> dispatch;
  std::shared_ptr<std::string> kernel;
  Range kernargs;
  std::vector<Range> named;    // The buffers that its kernargs point into, or a copy's destination.
  bool shows_its_end = false;  // The program could tell when it had finished.

  Gate gate;
  std::vector<std::pair<uint64_t, std::shared_ptr<Signal>>> awaited;  // The gate's signals, by recorded handle.
  std::shared_ptr<Signal> completion;
  uint64_t recorded_completion = 0;

  // While it runs.
  std::unique_ptr<Signal> done;
  std::array<MappedMemory, 2> views;
  uint64_t turn = 0;         // Counts up, as operations come to the front of their queues.
  Seconds time_taken{};      // While the replay waited for it.
  bool overtaken = false;    // The replay has gone on without it.
  bool interactive = false;  // It has been seen to wait for the host.

  Signal* awaited_signal(uint64_t recorded) const;
  bool gate_is_open() const;
  std::string describe() const;  // "dispatch 3 (kernel)", "the copy of event 12"...
  Finding failure(FindingKind kind, Message message) const;
};

}  // namespace hsarr::replay
