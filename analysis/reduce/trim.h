#pragma once

// Cutting a range of dispatches out of a trace, with the memory that it starts from and the results that it must give.

#include <functional>
#include <optional>
#include <set>

#include "analysis/reduce/cut.h"
#include "analysis/reduce/steps.h"
#include "analysis/stored_bytes.h"
#include "base/file.h"
#include "model/idle_sightings.h"

namespace hsarr::analysis {

// Replays the events before `event`, and gives a file with what `ranges` then hold, one after another; or nothing if
// the replay faults or hangs first.
using MemoryBefore = std::function<std::optional<File>(uint64_t event, const std::vector<Range>& ranges)>;

struct Trimmed {
  uint64_t snapshot_bytes = 0;
  uint64_t checked_bytes = 0;
};

class Trimmer {
 public:
  Trimmer(TraceReader& trace, const Cut& cut);  // Throws Error if the trace is damaged.

  uint64_t first_operation() const { return operations_.begin; }

  // What write() will probably ask for at either end of the cut, so that one replay can save both.
  std::vector<Range> likely_at_start() const { return start_->clip(likely_); }
  std::vector<Range> likely_at_end() const { return end_->clip(likely_); }

  // Once. Throws Error if the replay does not get as far as the cut.
  Trimmed write(const Footprints& seen, const MemoryBefore& memory_before, const std::filesystem::path& output);

 private:
  // The buffers at one point of the trace.
  struct Layout {
    TraceState state;
    std::set<uint64_t> hostcall_buffers;

    // The parts of `ranges` that can be saved, none of which crosses from one buffer to another.
    std::vector<Range> clip(const RangeSet& ranges) const;
  };
  struct Saved;

  void survey();
  bool is_kept(const Step& step) const;
  void take_in(const Step& step);
  void need(Range range);
  Saved save_start(const MemoryBefore& memory_before);
  std::optional<Saved> save_end(const MemoryBefore& memory_before) const;

  TraceReader& trace_;
  Cut cut_;
  std::vector<Step> steps_;
  IdleSightings idle_{trace_};
  std::optional<Layout> start_, end_;
  Range operations_{UINT64_MAX, 0};
  std::vector<StoredBytes> written_;  // By the host, within the cut.
  RangeSet likely_, inputs_, overwritten_, results_;
  bool guessed_ = false;
};

}  // namespace hsarr::analysis
