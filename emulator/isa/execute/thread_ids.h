#pragma once

// The vector registers that tell each thread of a workgroup where it is.

#include "emulator/isa/execute/kernel.h"

namespace hsarr::isa {

class ThreadIds {
 public:
  // Quick if it is as the last time. A convoy has several workgroups side by side.
  void number(const std::array<u32, 3>& size, unsigned workgroups = 1) {
    if (size[0] != size_[0] || size[1] != size_[1] || size[2] != size_[2] || workgroups != workgroups_)
      renumber(size, workgroups);
  }
  unsigned count() const { return size_[0] * size_[1] * size_[2]; }

  // Gives the squad that starts at `first_thread` its ids, in registers that are still zero.
  void assign(const Kernel& kernel, unsigned first_thread, VectorFile& file) const;

 private:
  void renumber(const std::array<u32, 3>& size, unsigned workgroups);

  std::array<u32, 3> size_{};
  unsigned workgroups_ = 0;
  std::array<u32, kMostThreads> packed_{};                  // x, y and z in ten bits each.
  std::array<Pattern, kMostThreads / kRowLanes> patterns_;  // The same for each squad, if they have one.
};

}  // namespace hsarr::isa
