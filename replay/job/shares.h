#pragma once

// What the trace shares at the event that is being replayed, and what its peers were doing at that time.

#include "replay/runtime/playback.h"

namespace hsarr::replay {

class Shares {
 public:
  explicit Shares(const Playback& playback);

  void advance_to(Event event);  // Before each event.

  // These are of objects that a rank of this replay has too, or that this one has at two addresses.
  const Share* joined_allocation() const;  // Which this event makes of another's memory, or of a file.
  std::vector<const Share*> joined_by_event() const;
  bool has_joined() const { return has_joined_; }
  bool is_joined(Range range) const { return joined_.overlaps(range); }
  bool has_outsiders() const { return has_outside_signal_ || !outside_.empty(); }

  // Whether work that polls these bytes may wait for a rank that is here, or for someone who is not.
  bool may_wait_for_peer(const RangeSet& polled) const { return may_wait_on(polled, joined_, has_joined_signal_); }
  bool may_wait_for_outsider(const RangeSet& polled) const {
    return may_wait_on(polled, outside_, has_outside_signal_);
  }

  // In the job's time.
  uint64_t now() const { return now_; }
  Range time_of_look() const { return {look_start_, now_ + 1}; }  // In which the recorder read this write's bytes.
  bool is_decisive(schema::Check::Reader check) const;            // No peer's work was changing those bytes.

 private:
  using ByEvent = std::multimap<uint64_t, const Share*>;

  bool may_wait_on(const RangeSet& polled, const RangeSet& memory, bool has_signal) const;
  bool is_joined(const Share& share) const { return playback_.job.joined.contains(share.object); }

  const Playback& playback_;
  ByEvent by_beginning_, by_sharing_;
  RangeSet joined_, outside_;
  bool has_joined_ = false, has_joined_signal_ = false, has_outside_signal_ = false;
  uint64_t now_ = playback_.job.start;
  uint64_t look_start_ = 0, round_start_ = 0;  // A round is the writes and the checks that follow another event.
};

}  // namespace hsarr::replay
