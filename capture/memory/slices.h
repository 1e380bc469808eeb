#pragma once

// A pool is pinned memory too large to compare at every launch. Many programs stage each input in a slice of it, and
// give a kernel a pointer to that. Once a kernel has been launched so several times in a row, and every change to the
// pool has been in some slice, only the slices are compared, and the whole ever more rarely.

#include "capture/queues/work.h"

namespace hsarr::capture {

constexpr uint64_t kLeastPool = 64 * kMiB;

class Slices {
 public:
  // What a launch says of its share of a pool.
  struct Use {
    std::vector<uint64_t> pointers;
    std::vector<uint64_t> numbers;  // The size of its grid, and the arguments that may be sizes or offsets.
  };

  // Call for each kernel that is given the pool. It counts as using all of it, until judge() finds otherwise.
  void add_user(const WatchedOperation& kernel);
  void forget_finished(const Work& work);

  // These two are for the latest user. How far from its pointers it is taken to reach, at least.
  uint64_t reach(const Use& use, uint64_t pool_size) const;
  // Call once `slices` have been compared. True if the rest is due to be compared too, as a precaution.
  bool judge(const Use& use, RangeSet slices);

  void note_change(Range bytes, bool may_be_input);
  void claim(Range bytes) { unclaimed_.remove(bytes); }  // A copy reads them.
  bool has_stray_change();                               // One that no slice has held since.

  RangeSet in_use() const;
  bool suffice() const;

 private:
  struct User {
    uint64_t queue, operation, kernel_object;
    RangeSet slices;
    bool keeps_to_them = false;
  };
  struct Habit {
    std::vector<uint64_t> pointers;  // Of the kernel's last launch.
    uint64_t streak = 0;             // Of launches whose pointers had all moved, one of them to new input.
  };

  std::vector<User> users_;           // The unfinished ones, and the latest.
  std::map<uint64_t, Habit> habits_;  // By kernel object.
  RangeSet input_;                    // The pages that the host may have changed since the pool was first saved.
  RangeSet unclaimed_;
};

}  // namespace hsarr::capture
