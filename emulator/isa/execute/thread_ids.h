#pragma once

// The vector registers that tell each thread of a workgroup where it is.

#include "emulator/isa/execute/kernel.h"

namespace hsarr::isa {

class ThreadIds {
 public:
  // Quick if the size is that of the last workgroup.
  void number(const std::array<u32, 3>& size) {
    if (size[0] != size_[0] || size[1] != size_[1] || size[2] != size_[2]) renumber(size);
  }
  unsigned count() const { return size_[0] * size_[1] * size_[2]; }

  // Gives the squad that starts at `first_thread` its ids, in registers that are still zero.
  void assign(const Kernel& kernel, unsigned first_thread, VectorFile& file) const;

 private:
  void renumber(const std::array<u32, 3>& size);

  std::array<u32, 3> size_{};
  std::array<u32, kMostThreads> packed_{};                  // x, y and z in ten bits each.
  std::array<Pattern, kMostThreads / kRowLanes> patterns_;  // The same for each squad, if they have one.
};

}  // namespace hsarr::isa
