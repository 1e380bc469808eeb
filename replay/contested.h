#pragma once

// Bytes that either the host or a kernel wrote.
//
// When memory changes while a kernel could be writing it, the recorder cannot tell who did. Replay can: it watches
// those pages, and notes which operation changes each word. What a suspect changed is the device's, and stays as it was
// computed. The rest must have been the host's, so it is supplied from the trace, and counted.

#include "replay/scheduler.h"

namespace hsarr::replay {

class Contested {
 public:
  Contested(Context& context, Memory& memory);

  void watch(Range allocation);
  void forget(Range allocation);
  bool overlaps(Range range) const;

  // Puts what has changed in the range down to an operation.
  void attribute(Range range, uint64_t operation);
  // Takes the host's own change as known.
  void absorb(Range range);

  void supply(schema::Write::Reader write, Scheduler& scheduler);

  // Whether the range holds supplied bytes and nothing that the device changed, so that checking it proves nothing.
  bool only_supplied(Range range);

  uint64_t last_kernel = 0;  // Gets the blame for changes outside the buffers that an operation names.
  bool timing_mattered() const { return timing_mattered_; }

 private:
  static constexpr uint64_t kNobody = 0;
  static constexpr uint64_t kSupplied = UINT64_MAX;
  static constexpr uint64_t kUnnoticed = UINT64_MAX - 1;  // Some kernel, through a pointer in memory.

  struct Block {
    Range range;
    Bytes known;
    std::vector<uint64_t> writers;  // Of each 4-byte word: an operation, or one of the above.

    uint64_t& writer_at(uint64_t address) { return writers[address / 4 - range.begin / 4]; }
  };
  struct Change {
    Range range;
    Bytes bytes, mask;
  };

  template <typename Visit>
  void for_each_block(Range range, Visit visit);
  template <typename Visit>
  void for_each_mismatch(const Change& change, Visit visit);
  void let_kernel_answer(const Change& change, Scheduler& scheduler);
  void supply_untouched(const Change& change, schema::Write::Writer writer, Scheduler& scheduler);
  bool is_allowed(uint64_t address) const;

  Context& context_;
  Memory& memory_;
  std::map<uint64_t, Block> blocks_;
  std::map<uint64_t, RangeSet> allowed_;  // By event.
  bool timing_mattered_ = false;
  bool out_of_step_ = false;
};

}  // namespace hsarr::replay
