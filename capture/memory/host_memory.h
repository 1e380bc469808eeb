#pragma once

// Finding what changed in host memory that the GPU can reach.
//
// Page protection and dirty bits are not to be had here: any change to these pages' tables makes the driver evict every
// queue of the process. So memory is compared with a shadow, and only memory that a kernel could find, which is called
// exposed. Other host memory matters only as the end of a copy, whose extent is known.

#include <chrono>
#include <set>

#include "capture/memory/changes.h"
#include "capture/memory/surroundings.h"

namespace hsarr::capture {

class HostMemory {
 public:
  HostMemory(MemoryLog& log, Allocations& allocations, Work& work, Surroundings& surroundings)
      : log_(log), allocations_(allocations), work_(work), surroundings_(surroundings) {}

  bool has_exposed() const { return !exposed_.empty(); }
  void expose(Allocation& allocation);  // Call it, or note_plain_use(), for each operation that uses the memory.
  void expose_escaped();

  // A kernel may compute a pointer that is stored nowhere. So small pinned buffers are exposed on suspicion, for as
  // long as nothing else shows what they are for.
  void consider(const Allocation& fresh);
  void expose_unused();
  void note_plain_use(Allocation& allocation);
  void end_suspicion(Allocation& allocation);

  void check_unchecked(Allocation& allocation);                             // Unless unfinished work names it.
  void forget(Allocation& allocation);                                      // Before it is freed or ignored.
  void hand_over(Allocation& earlier, std::span<Allocation* const> heirs);  // The heirs cover its range now.

  // Saves what a copy or a packet is about to read.
  void save_input(Transfer source);

  // For a snapshot. Memory that is not exposed is saved when it is next read, even if a copy wrote it.
  void restate(Allocation& allocation);

  // Takes bytes that the trace holds in another form, such as kernargs, as accounted for.
  void absorb(Allocation& allocation, uint64_t address, ByteView bytes);

  // For a pool that the kernel being prepared is given. Call it before scan_for().
  void scan_slices(Allocation& pool, const Slices::Use& use);
  void close_pools();  // The program may be about to die.

  // Logs the changes to exposed memory: always to what this kernel, or any unfinished one, is given or can find;
  // elsewhere as the budget allows.
  void scan_for(uint64_t kernel);
  void scan_for_unfinished();
  void scan_within_budget();
  bool scan_for_messages();  // For the watcher. True if anything changed.

  // The bytes that were compared only because a kernel may have kept a pointer to them.
  uint64_t compared_for_loans() const { return compared_for_loans_; }
  // The same for large buffers that a pointer in memory leads to.
  uint64_t compared_for_escapes() const { return compared_for_escapes_; }

  void after_finish(const Finished& finished);
  // The program has looked at a signal. It may now read what has finished, and overwrite it before the GPU comes to
  // rest.
  void check_early();

  // Around a wait, by a thread that is resting.
  void begin_wait();
  void end_wait() { --waits_; }

 private:
  struct Result {
    Range range;
    Hash hash;
  };
  struct SmallChange {
    uint64_t address;
    Bytes before, after;
    Origin origin;
  };

  enum class Need { optional, findable, given };

  template <typename NeedOf>
  void scan_exposed(NeedOf need_of);
  template <typename IsNeeded>
  void scan_reachable(IsNeeded is_needed);
  void scan_after(const Finished& finished);
  void complete_look(uint64_t host_activity, std::span<Allocation* const> skipped);
  void drop(Allocation& allocation);
  void note_use(Allocation& allocation);
  void note_use_of_escaped();
  std::vector<Allocation*>& up_to_date();
  void earn();
  bool spend(uint64_t bytes);
  bool scan(Allocation& allocation, Range range);
  bool scan_whole(Allocation& allocation, uint64_t host_activity);
  bool scan_pool(Allocation& pool);
  bool scan_skipped(Allocation& pool);
  bool settle_slices(Allocation& pool);
  void close_slices(Allocation& pool);
  void account_for_block(Allocation& allocation, Range block, const RangeSet& arriving);
  void account_for_part(Allocation& allocation, Range part, ByteView now, Origin origin);
  void log_change(uint64_t address, ByteView before, ByteView after, Origin origin, bool exact);
  void end_pass();
  Writer likely_writer(const Shadow& shadow);
  // Whether a kernel that may have run since the last comparison was given it, or is known to have had a pointer to it.
  bool is_given(const Allocation& allocation) const;
  bool is_reached(const Allocation& allocation) const {
    return (allocation.escaped && !allocation.shadow->was_out_of_reach) || is_given(allocation);
  }
  void check_changed(Allocation& allocation);
  void check_shadow(const Allocation& allocation, RangeSet ranges, MemoryLog::Occasion occasion);
  void save_dropped_pages(const WatchedOperation& discard);
  void check_delivery(Transfer destination, uint64_t operation);
  RangeSet arriving_copies();
  Range to_host(Range range);

  MemoryLog& log_;
  Allocations& allocations_;
  Work& work_;
  Surroundings& surroundings_;
  using BySize = std::set<std::pair<uint64_t, Allocation*>>;
  BySize exposed_;
  // A program may have thousands, so a launch visits only these: all that work may reach, and those that have been
  // compared since the last kernel finished.
  BySize in_use_;
  std::vector<Allocation*> up_to_date_;
  uint64_t up_to_date_at_ = 0;
  std::map<uint64_t, Result> results_;   // What copies left in memory that is not exposed.
  const Finished* finishing_ = nullptr;  // While handling a finish of kernels.
  std::vector<SmallChange> flags_;
  bool pass_has_unknown_ = false;  // A change of unknown writer has been logged since end_pass().
  bool pass_has_message_ = false;  // A change has been found since then that may be the host's.
  unsigned waits_ = 0;
  uint64_t watched_activity_ = 0;  // At the watcher's last look.
  uint64_t kernels_checked_early_ = 0;
  uint64_t compared_for_loans_ = 0, compared_for_escapes_ = 0;
  std::vector<uint64_t> unused_;     // Not yet exposed.
  std::set<Allocation*> suspected_;  // Exposed on suspicion.
  uint64_t suspected_bytes_ = 0;
  bool skipped_any_ = false;
  double budget_ = 1024 * kMiB;
  std::chrono::duration<double> budget_time_ = surroundings_.time();
  Bytes block_;
};

}  // namespace hsarr::capture
