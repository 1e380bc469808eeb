#pragma once

#include "emulator/isa/wave.h"

namespace hsarr::isa {

class NanTracker {
 public:
  void execute(const Instruction& step, Gang& gang) { step.execute(step, gang); }
};

}  // namespace hsarr::isa
