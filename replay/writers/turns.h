#pragma once

// The turns that the host and waiting kernels take in memory.
//
// The recorder finds the host's stores by looking now and then, so it may log a store after the end of the work that
// waited for it, and together with that work's results. So work runs until it waits, and then gets all that one look
// found before it goes on.
//
// Where the two take turns in one word, a look may find only the kernel's answer to a store of the host's. That store
// can be inferred: it is the value to which the kernel gives the recorded answer. If the answer is the value from
// before, as when a stream closes the gate that the host has opened, the look finds nothing at all. Work that finished
// in the recording, and is stuck here, then shows that there was a store.

#include "replay/memory/rebuilt_memory.h"
#include "replay/writers/contested.h"

namespace hsarr::replay {

class Turns {
 public:
  using Checks = std::vector<std::unique_ptr<capnp::MallocMessageBuilder>>;  // Each holds a schema::Check.

  Turns(Context& context, RebuiltMemory& memory, Scheduler& scheduler, Contested& contested, Audit& audit);

  void advance_to(Event event);  // Call before each event, and end_look() after the last.
  void end_look();

  void supply(schema::Write::Reader write);
  void supply_late_finds(uint64_t operation);  // Call before it is submitted.

  // Keeps a check of work that still waits, since what it waits for may be logged next.
  bool postpones(schema::Check::Reader check);
  // Those that can wait no longer, with this event next; or all.
  Checks take_checks(Event next);
  Checks take_checks() { return std::exchange(postponed_, {}); }

  bool is_settled() const { return !look_ && postponed_.empty(); }

 private:
  struct Word {
    Range range;
    uint64_t before = 0;
  };
  // The writes of unknown writer that one look found.
  struct Look {
    RangeSet polled;
    std::vector<EarlySupply> in_polled, elsewhere;
    std::optional<Word> word;  // A polled one that it changed, if stores are inferred.
  };

  void infer_missed_stores(const Word& word);
  void infer_erased_stores();
  bool releases(Range word, Range kernargs);
  bool is_answered(Range word, uint64_t value);
  bool is_stuck_on(Range word);
  uint64_t load(Range word);
  void store(Range word, uint64_t value);

  Context& context_;
  RebuiltMemory& memory_;
  Scheduler& scheduler_;
  Contested& contested_;
  Audit& audit_;
  std::map<uint64_t, RangeSet> withheld_;                        // By event.
  std::map<uint64_t, std::vector<const LateFind*>> late_finds_;  // By operation.
  std::optional<Look> look_;
  Checks postponed_;
};

}  // namespace hsarr::replay
