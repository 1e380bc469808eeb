#pragma once

// Which lanes a result came from, for steps that cross lanes. It runs the step on trial values, so it needs to know no
// operation's pattern.

#include "emulator/playback/turn_log.h"

namespace hsarr::isa {

struct Cell {
  unsigned index = 0, lane = 0;  // Of a vector register.
  auto operator<=>(const Cell&) const = default;
};

class Crossings {
 public:
  explicit Crossings(Workgroup& stand_in) : group_(stand_in) {}

  // The lane whose data a permutation or a DPP step took for `lane`. Nothing if it took none.
  std::optional<unsigned> source_lane(const TurnLog& log, const TurnLog::Entry& entry, unsigned lane);

  // The factors behind one result of a matrix step.
  const std::vector<Cell>& factors(const TurnLog::Code& code, Cell result);

 private:
  Gang gang_with(u64 active);

  Workgroup& group_;
  std::unique_ptr<Squad> squad_;
  std::map<std::pair<u64, Cell>, std::vector<Cell>> factors_;  // By pc and result.
};

// What a permutation moves.
const Operand& permuted_operand(const Instruction& in);

}  // namespace hsarr::isa
