#include "emulator/observers/polling.h"

#include "emulator/isa/decode/dataflow.h"
#include "emulator/isa/decode/decode.h"
#include "emulator/isa/execute/memory_view.h"

namespace hsarr::isa {
namespace {

constexpr u64 kLongestLoop = 160;  // In bytes.

std::vector<Instruction> steps_from(const Gang& gang, u64 pc, u64 end) {
  std::vector<Instruction> steps;
  for (; pc < end; pc = steps.back().next_pc()) {
    const auto code = gang.memory->rest_of_mapping(pc);
    if (code.empty()) break;
    decode(gang.gpu(), code, pc, steps);
  }
  return steps;
}

// Its address stays the same, and the loop neither stores nor meets a barrier.
bool is_only_repeated(const Instruction& load, std::span<const Instruction> loop, unsigned wave_size) {
  const auto again = std::ranges::find_if(
      loop, [&](const Instruction& step) { return step.name == load.name && step.immediate == load.immediate; });
  if (again == loop.end()) return false;
  const Dataflow address = dataflow_of(*again, wave_size);
  return std::ranges::none_of(loop, [&](const Instruction& step) {
    if (!step.can_run()) return true;
    const Dataflow flow = dataflow_of(step, wave_size);
    if (flow.unit == Dataflow::Unit::barrier || (step.operation->has(kStores) && !step.operation->atomic)) return true;
    if (&step == &*again || (step.sources[0].kind == Operand::Kind::constant && step.name == "v_mov_b32")) return false;
    return std::ranges::any_of(flow.writes, [&](const Registers& written) {
      return std::ranges::any_of(address.reads, [&](const Registers& read) { return read.overlaps(written); });
    });
  });
}

}  // namespace

bool share_a_loop(const Gang& gang, u64 pc, u64 other_pc) {
  const auto [first, last] = std::minmax(pc, other_pc);
  if (last - first > 2 * kLongestLoop) return false;

  for (const Instruction& step : steps_from(gang, first, last + 2 * kLongestLoop)) {
    const Dataflow::Unit unit = dataflow_of(step, gang.wave_size).unit;
    if (unit == Dataflow::Unit::barrier) return false;
    if (unit == Dataflow::Unit::branch && step.pc > last && step.next_pc() + 4 * i64{step.immediate} <= first)
      return true;
  }
  return false;
}

bool polls_flag(const Gang& gang, u64 pc) {
  const std::vector<Instruction> ahead = steps_from(gang, pc, pc + kLongestLoop);
  return std::ranges::any_of(ahead, [&](const Instruction& step) {
    const u64 target = step.next_pc() + 4 * i64{step.immediate};
    const bool closes_loop =
        dataflow_of(step, gang.wave_size).unit == Dataflow::Unit::branch && step.pc - target < kLongestLoop;
    return closes_loop && is_only_repeated(ahead.front(), steps_from(gang, target, step.pc), gang.wave_size);
  });
}

}  // namespace hsarr::isa
