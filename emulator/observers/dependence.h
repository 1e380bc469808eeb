#pragma once

// Finds which bits of an instruction's results depend on unknown bits, by running it again on a copy of the wave with
// other values there. So no operation needs a rule of its own, and what comes out as unknown truly is.

#include "emulator/isa/execute/observer.h"
#include "emulator/observers/lane_marks.h"
#include "emulator/observers/unknown_bytes.h"

namespace hsarr::isa {

struct UnknownRegisters {
  LaneMarks<Unknown> vectors;
  std::array<Unknown, kScc + 1> scalars;

  Unknown at(bool is_vector, unsigned index, unsigned lane) const {
    if (!is_vector) return scalars[index];
    const Unknown* mark = vectors.find(index, lane);
    return mark ? *mark : kKnown;
  }

  // The lanes in which any of them has an unknown bit. A scalar is in all.
  u64 lanes_of(const Registers& registers) const {
    u64 lanes = 0;
    for (unsigned index = registers.first; index < registers.end(); ++index) {
      lanes |= registers.is_vector ? vectors.lanes(index) : scalars[index].bits != 0 ? ~u64{0} : 0;
    }
    return lanes;
  }
};

struct Dependence {
  std::vector<std::array<u32, 64>>
      bits;  // For each register of the step's `writes` in turn, by lane. A scalar is lane 0.
  bool decides_branch = false;
};

// For a step of arithmetic or a branch. The answer lasts until the thread's next call.
const Dependence& find_dependence(const Step& step, const WaveView& wave, const UnknownRegisters& unknown);

}  // namespace hsarr::isa
