#pragma once

// What orders the accesses of a dispatch's waves: barriers, and flags that one wave sets and another reads.
//
// Time counts memory instructions in the order in which they ran. A wave that reads a flag is taken to know of all that
// any wave had released by the time when that flag was written. That is more than the truth, so it makes no false race,
// and it needs one number for each wave where exact clocks would need one for each pair.

#include <deque>
#include <vector>

#include "emulator/isa/execute/observer.h"

namespace hsarr::isa {

// An access to some bytes of one word.
struct Touch {
  enum class Kind : u8 { read, write, coherent_write, update };

  u32 time = 0;    // 0 if there was none.
  u32 thread = 0;  // Its wave's number in the dispatch, times 64, and its lane.
  u16 site = 0;
  u8 bytes = 0;  // A bit for each.
  Kind kind : 2 = Kind::read;
  bool is_redundant : 1 = false;  // Another wave had just written the same.
  bool may_unlock : 1 = false;    // Its wave had read a flag.
  bool is_set_up : 1 = false;     // The word had been written before a barrier, as a flag in LDS must be.

  u32 wave() const { return thread / 64; }
};

// When the accesses of a wave, or of a workgroup, became visible to all.
class Releases {
 public:
  struct Release {
    u32 time = 0;  // Of the write that may be a flag.
    // It covers accesses up to these times.
    u32 reads = 0, coherent_writes = 0, writes = 0;
  };

  void add(const Release& release);
  u32 time_for(const Touch& touch) const;  // The largest time if there is none.

 private:
  std::vector<Release> releases_;
};

// What outlasts the workgroups.
struct DispatchHistory {
  u32 now = 1;
  std::vector<Releases> waves, workgroups;
};

class WaveOrder {
 public:
  enum class Relation : u8 { ordered, unordered, not_waited_for, not_released, not_acquired, acquired_too_soon };

  WaveOrder(DispatchHistory& history, const Workgroup& group);

  u32 first_wave() const { return first_wave_; }  // In the dispatch.

  void before(const Step& step);
  void barrier();
  bool is_since_barrier(const Touch& touch) const { return touch.time > barrier_time_; }

  void note_write(unsigned wave, Space space);
  void note_flag(unsigned wave, const Touch& written);  // The wave has read what that wrote.
  void note_flag_from_outside(unsigned wave) { waves_[wave].seen_far = history_.now; }
  bool has_read_flag(unsigned wave) const { return waves_[wave].has_read_flag; }

  // Of an earlier access, to one that `wave` makes now.
  Relation relation(const Touch& earlier, unsigned wave, Space space, bool reads_through_cache) const {
    const bool is_near = earlier.wave() - first_wave_ < waves_.size();
    if (earlier.wave() == first_wave_ + wave) return Relation::ordered;
    if (is_near && earlier.time <= waves_[earlier.wave() - first_wave_].arrival.time) {
      const bool is_lds_store = space == Space::lds && earlier.kind != Touch::Kind::read;
      return is_lds_store && earlier.time > waves_[earlier.wave() - first_wave_].arrival.lds_finished
                 ? Relation::not_waited_for
                 : Relation::ordered;
    }
    return is_near ? relation_within(earlier, wave, space) : relation_across(earlier, wave, reads_through_cache);
  }

 private:
  // At a barrier. What a wave does between signalling and waiting is not ordered by it.
  struct Arrival {
    u32 time = 0, lds_finished = 0;
  };

  struct WaveKnowledge {
    u32 seen_near = 0, seen_far = 0;  // The latest flag that it has read, from its workgroup and from others.
    u32 last_write = 0;
    bool has_read_flag = false;
    std::deque<u32> unfinished;      // The times of what its counter of stores counts; 0 for a load.
    std::deque<u32> unfinished_lds;  // Likewise.
    Arrival arrival;                 // At the last barrier that all have passed.
    std::optional<Arrival> signal;   // For the next.

    Arrival arrive(u32 now) const;
  };

  Relation relation_within(const Touch& earlier, unsigned wave, Space space) const;
  Relation relation_across(const Touch& earlier, unsigned wave, bool reads_through_cache) const;

  DispatchHistory& history_;
  const u32 waves_per_group_, first_wave_;
  const bool needs_write_back_;  // The GPU has several L2 caches.
  std::vector<WaveKnowledge> waves_;
  u32 barrier_time_ = 0, written_back_ = 0;
  std::optional<u32> acquired_;  // The latest flag that was known when the workgroup's cache was emptied.
};

// Waves are numbered as if all workgroups were full.
u32 waves_per_workgroup(const Kernel& kernel);

}  // namespace hsarr::isa
