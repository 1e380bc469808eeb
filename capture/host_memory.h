#pragma once

// Finding what changed in host memory that the GPU can reach.
//
// Page protection and dirty bits are not to be had here: any change to these pages' tables makes the driver evict every
// queue of the process. So memory is compared with a shadow, and only memory that a kernel could find, which is called
// exposed. Other host memory matters only as the end of a copy, whose extent is known.

#include <chrono>
#include <set>

#include "capture/changes.h"

namespace hsarr::capture {

class HostMemory {
 public:
  HostMemory(Log& log, Allocations& allocations, Work& work) : log_(log), allocations_(allocations), work_(work) {}

  bool has_exposed() const { return !exposed_.empty(); }
  void expose(Allocation& allocation);
  void expose_escaped();
  void check_unchecked(Allocation& allocation);                             // Unless unfinished work names it.
  void forget(Allocation& allocation);                                      // Before it is freed or ignored.
  void hand_over(Allocation& earlier, std::span<Allocation* const> heirs);  // They have taken its place.

  // Saves what a copy or a packet is about to read.
  void save_input(Transfer source);

  // For a snapshot. Memory that is not exposed is saved when it is next read, even if a copy wrote it.
  void restate(Allocation& allocation);

  // Takes bytes that the trace holds in another form, such as kernargs, as accounted for.
  void absorb(Allocation& allocation, uint64_t address, ByteView bytes);

  // Logs the changes to exposed memory: always where the arguments of this kernel, or of any unfinished one, point;
  // elsewhere as the budget allows.
  void scan_for(uint64_t kernel);
  void scan_for_unfinished();
  void scan_within_budget();
  bool scan_small();  // For a timer. True if anything changed.

  void after_finish(const Finished& finished);

  // While the only busy thread of the program waits, whatever changes is the device's doing.
  void begin_wait();
  void end_wait() { waiter_.reset(); }

 private:
  struct Result {
    Range range;
    Hash hash;
  };
  struct Waiter {
    clockid_t clock;
    uint64_t activity;
  };

  struct SmallChange {
    uint64_t address;
    Bytes before, after;
    Writer writer;
  };

  template <typename Required>
  void scan_exposed(Required required);
  void drop(Allocation& allocation);
  bool spend(uint64_t bytes);
  bool scan(Allocation& allocation, Range range);
  bool scan_whole(Allocation& allocation);
  void account_for_block(Allocation& allocation, Range block, const RangeSet& arriving);
  void end_pass();
  Writer likely_writer(const Shadow& shadow);
  bool host_was_idle(const Allocation& allocation, Range block) const;
  void check_changed(Allocation& allocation);
  void save_dropped_pages(const Operation& discard);
  void check_delivery(Transfer destination, uint64_t operation);
  RangeSet arriving_copies();
  Range to_host(Range range);

  Log& log_;
  Allocations& allocations_;
  Work& work_;
  std::set<std::pair<uint64_t, Allocation*>> exposed_;  // By size.
  std::map<uint64_t, Result> results_;                  // What copies left in memory that is not exposed.
  std::optional<uint64_t> finished_before_;             // While handling a finish: Work's count before it.
  std::vector<SmallChange> flags_;
  std::optional<Waiter> waiter_;
  bool skipped_any_ = false;
  double budget_ = 1024 * kMiB;
  std::chrono::steady_clock::time_point budget_time_ = std::chrono::steady_clock::now();
  Bytes block_;
};

}  // namespace hsarr::capture
