#pragma once

// What the trace's own kernels leave in memory, for their replacements to be held to.
//
// A trace checks only what the program read back. So one replay runs the originals and writes the reference, itself a
// trace of checks whose times are event numbers, and another compares. Both look at the same memory at the same
// moments: at the buffers of a replaced dispatch when it ends, and at every buffer when its life ends. To
// locate a divergence, they look at the outputs of every dispatch instead.

#include "format/trace_writer.h"
#include "replay/replace/replacements.h"
#include "replay/verify/checker.h"

namespace hsarr::replay {

class Reference {
 public:
  Reference(Context& context, RebuiltMemory& memory, Checker& checker, Replacements& replacements);

  void take(Event event);  // Call before each event.
  void after_dispatch(const ScheduledOperation& operation);
  void before_release(const Buffer& buffer);
  void before_release_of_all();
  void finish();

  // A trace may keep only the hash of a result. A tolerance needs its bytes, which the originals can compute again.
  void saw_result(schema::Check::Reader check, ByteView actual);

  bool covers_everything() const { return !has_gaps_; }  // False if the originals did not get as far.

 private:
  RangeSet outputs_of(const ScheduledOperation& operation) const;
  void look_at(Range range, uint64_t operation);
  void save(uint64_t address, ByteView bytes, uint64_t operation);
  void compare(uint64_t address, ByteView bytes, uint64_t operation);
  bool note_copy_end(const Buffer* buffer);
  void note_arguments(schema::Packet::Reader packet);
  bool is_active() const { return !context_.request.reference.empty(); }

  Context& context_;
  RebuiltMemory& memory_;
  Checker& checker_;
  Replacements& replacements_;
  std::optional<TraceWriter> writer_;
  std::optional<TraceReader> reader_;
  std::optional<TraceReader::Events> unread_;
  std::set<uint64_t> copy_ends_, pointed_to_;  // Buffers, by the event that made them.
  std::set<uint64_t> runtimes_own_;
  std::set<uint64_t> escaped_;  // The addresses of those that a write of the host's has named.
  uint64_t credit_, stored_bytes_ = 0;
  bool has_gaps_ = false;
};

}  // namespace hsarr::replay
