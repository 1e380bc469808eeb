#pragma once

#include <utility>

#include "emulator/isa/execute/workgroup.h"

namespace hsarr::isa {

// Numbers the instructions of a turn. The steps of one that is packed or dual count as one.
class StepCounter {
 public:
  // True if the step starts an instruction.
  bool count(const Step& step) {
    const std::tuple identity(step.in.pc, step.gang.group->clock().ticks(), step.gang.first_thread);
    if (std::exchange(latest_, identity) == identity) return false;
    ++number_;
    return true;
  }

  u32 number() const { return number_; }

 private:
  std::tuple<u64, u64, unsigned> latest_;
  u32 number_ = UINT32_MAX;
};

}  // namespace hsarr::isa
