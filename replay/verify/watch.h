#pragma once

// `replay --watch`: a finding for each operation and each write of the host's that changes some bytes.

#include "replay/memory/contents.h"
#include "replay/runtime/playback.h"
#include "replay/schedule/operation.h"

namespace hsarr::replay {

class Watch {
 public:
  Watch(Playback& playback, Contents& memory) : playback_(playback), memory_(memory) {}

  bool is_on() const { return !range_.empty(); }

  void allocated(Range range) {
    if (range.overlaps(range_)) watched_ = memory_.read(range_);
  }
  void freed(Range range) {
    if (range.overlaps(range_)) watched_.clear();
  }
  void written(Range range) {
    if (range.overlaps(range_)) look(nullptr);
  }
  // Bytes that the trace found there, such as what an earlier buffer left, are nobody's doing.
  void restated(Range range) { allocated(range); }
  void finished(const ScheduledOperation& operation) {
    if (is_on()) look(&operation);
  }

  void serialize(auto& archive) { archive(watched_); }

 private:
  void look(const ScheduledOperation* operation);  // Null for the host.

  Playback& playback_;
  Contents& memory_;
  const Range range_ = playback_.request.watch;
  Bytes watched_;
};

}  // namespace hsarr::replay
