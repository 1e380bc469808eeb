#pragma once

// Bytes that come from the trace were the host's, unless a kernel owed them and failed to write them. One replay cannot
// tell, so it keeps them as doubts, with the dispatches that were in flight. A second replay can write a receipt for
// each dispatch, which whoever started it may compare with the device's.

#include "replay/memory/contents.h"
#include "replay/schedule/scheduler.h"

namespace hsarr::replay {

class Audit {
 public:
  Audit(Playback& playback, Contents& memory, Scheduler& scheduler)
      : playback_(playback), memory_(memory), scheduler_(scheduler) {}

  void submitted(const ScheduledOperation& operation);
  void recorded_finish();
  bool is_named_by_unfinished(Range range) const;

  // Whether the request lets this event take the byte from the trace.
  bool allows(uint64_t address);

  // The words lie in one buffer.
  enum class Reach { known, unknown };
  void supplied(const RangeSet& words, uint64_t bytes, Reach reach);
  void differs(const RangeSet& words);  // From an early check.
  // Call before either of those, for the operation that last changed the word. It may have finished long ago.
  void suspect(uint64_t operation, uint64_t address);

  // The recorder saw other bytes there. It may have looked too soon, or a wrong result may be gone before any check.
  void unconfirmed(Range range);

  bool wants_alone(const ScheduledOperation& operation) const;
  void starts(const ScheduledOperation& operation, const Packet& packet);
  void host_writes() { ++steps_; }
  void finished(const ScheduledOperation& operation);
  void conclude();

  void serialize(auto& archive) { archive(in_flight_, suspects_, steps_); }  // With no operation running.

 private:
  struct Dispatch {
    uint64_t event = 0;
    Range kernargs;
    std::vector<Range> named;
  };
  friend HSARR_FIELDS(Dispatch, event, kernargs, named);
  struct Suspect {
    Range kernargs;
    RangeSet memory;
  };
  friend HSARR_FIELDS(Suspect, kernargs, memory);
  struct Started {
    Receipt receipt;
    std::optional<uint64_t> step;  // If it started alone.
  };

  void suspect_all(Range range);
  void doubt(const RangeSet& words, uint64_t bytes, Reach reach);
  const Probe& probe_for(const ScheduledOperation& operation) const;
  uint64_t fingerprint_at(Probe::Span span);
  std::vector<uint64_t> fingerprints_at(const Probe& probe);

  Playback& playback_;
  Contents& memory_;
  Scheduler& scheduler_;
  std::optional<std::map<uint64_t, RangeSet>> allowed_;  // By event.
  std::map<uint64_t, Dispatch> in_flight_;               // In the recording, or until its last finish.
  std::map<uint64_t, Suspect> suspects_;
  std::map<uint64_t, Started> started_;
  uint64_t steps_ = 0;  // Counts all that may change memory.
};

}  // namespace hsarr::replay
