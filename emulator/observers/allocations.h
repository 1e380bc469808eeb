#pragma once

// The program's buffers, as each dispatch knows them.

#include <map>
#include <span>

#include "emulator/isa/numbers.h"
#include "emulator/observers/facts.h"

namespace hsarr::isa {

class Allocations {
 public:
  explicit Allocations(std::span<const Allocation> all);

  void start_dispatch(u64 correlation);  // No other call may be running.

  // The one that held the address when the dispatch was submitted, or else the last that had. Null if there is none.
  const Allocation* at_submission(u64 address, u64 correlation) const;
  // The same, but before a freed one it takes one that was made while the dispatch ran.
  const Allocation* while_running(u64 address, u64 correlation) const;

  // Whether the address is in the page, or for VRAM in the block, of some buffer. The runtime's own memory is not.
  bool is_near_one(u64 address) const;
  bool may_be_upper_half(u32 word) const { return word - lowest_upper_half_ <= upper_halves_; }  // Of a pointer to one.

  size_t number_of(const Allocation& allocation) const { return &allocation - all_.data(); }
  const Allocation& operator[](size_t number) const { return all_[number]; }

 private:
  std::span<const Allocation> all_;
  size_t known_ = 0;
  std::map<u64, const Allocation*> latest_;  // Of the known ones, by address. They do not overlap.
  u32 lowest_upper_half_ = ~0U, upper_halves_ = 0;
};

}  // namespace hsarr::isa
