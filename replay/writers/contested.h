#pragma once

// Bytes that either the host or a kernel wrote.
//
// When memory changes while a kernel could be writing it, the recorder cannot tell who did. Replay can: it watches
// those pages, and notes which operation changes each word. What a suspect changed is the device's, and stays as it was
// computed. The rest should have been the host's, so it is supplied from the trace, as a doubt; see audit.h.

#include "replay/writers/audit.h"

namespace hsarr::replay {

class Contested {
 public:
  Contested(Playback& playback, Contents& memory, Audit& audit) : playback_(playback), memory_(memory), audit_(audit) {}

  void watch(Range allocation);
  void forget(Range allocation);
  bool overlaps(Range range) const;

  // Whether finished() must see the operation's effects before anything else starts.
  bool wants_alone(const ScheduledOperation& operation) const;
  void finished(const ScheduledOperation& operation);
  // Puts what has changed in the range down to the last kernel, which reached it through a pointer in memory.
  void look_at(Range range);
  // Takes the host's own change as known.
  void absorb(Range range);

  // What is known of the writer from elsewhere.
  struct Hints {
    const RangeSet& hosts;    // Waiting kernels poll these bytes, so that a new value there is not theirs.
    const RangeSet& devices;  // Work that has yet to run writes these.
  };
  // Call once running work has finished or waits.
  void supply(schema::Write::Reader write, Scheduler& scheduler, Hints hints);

  // What memory holds, with the expected bytes in place of those that unfinished work may have changed. Nothing if that
  // agrees with the check, or there is no telling.
  std::optional<Bytes> read_for_early(schema::Check::Reader check, Scheduler& scheduler);

  // Whether the range holds supplied bytes and nothing that the device changed, so that checking it proves nothing.
  bool only_supplied(Range range);

  bool timing_mattered() const { return timing_mattered_; }

  void serialize(auto& archive) { archive(blocks_, reached_, ahead_, last_kernel_, timing_mattered_, out_of_step_); }

 private:
  static constexpr uint64_t kNobody = 0;
  static constexpr uint64_t kSupplied = UINT64_MAX;
  static constexpr uint64_t kShown = UINT64_MAX - 1;  // A kernel that still runs, and the trace has agreed.

  struct Block {
    Range range;
    Bytes known;
    std::vector<uint64_t> writers;  // Of each 4-byte word: an operation, or one of the above.

    uint64_t& writer_at(uint64_t address) { return writers[address / 4 - range.begin / 4]; }
  };
  friend HSARR_FIELDS(Block, range, known, writers);
  struct Change {
    Range range;
    Bytes bytes, mask;
  };
  friend HSARR_FIELDS(Change, range, bytes, mask);

  template <typename Visit>
  void for_each_block(Range range, Visit visit);
  template <typename Visit>
  void for_each_mismatch(const Change& change, Visit visit);
  bool attribute(Range range, uint64_t operation);  // False if nothing there has changed.
  void let_kernel_answer(const Change& change, Scheduler& scheduler);
  void doubt_if_changed(Range range, Hash recorded, const Progress& progress);
  void supply_untouched(const Change& change, schema::Write::Reader write, Scheduler& scheduler, Hints hints);
  void settle_shown_words(const Change& change, uint64_t kernel);

  Playback& playback_;
  Contents& memory_;
  Audit& audit_;
  std::map<uint64_t, Block> blocks_;
  RangeSet reached_;           // Buffers that a kernel has changed without being given them.
  std::vector<Change> ahead_;  // Of the last look, with what a waiting kernel had yet to write.
  uint64_t last_kernel_ = 0;
  bool timing_mattered_ = false;
  bool out_of_step_ = false;
};

}  // namespace hsarr::replay
