#include "emulator/isa/decode/register_range.h"

#include <algorithm>

namespace hsarr::isa {
namespace {

// Stands for every register that indexing takes past v255.
constexpr u16 kPastEveryRegister = kSpareVector + 4;

unsigned end_of(const Operand& operand, unsigned registers) {
  const bool counts = operand.is_vector() && (operand.index < kFirstAccumulator || operand.index == kPastEveryRegister);
  return counts ? operand.index + registers : 0;
}

unsigned end_of_source(const Operand& source) { return end_of(source, source.registers()); }

unsigned end_of_result(const Instruction& step) {
  const Semantics& operation = *step.operation;
  if (is_vector_alu(step.format)) return end_of(step.result, step.result.registers());
  if (step.to_lds || (operation.has(kStores) && !step.returns)) return 0;
  if (operation.widths) return end_of(step.result, 1);
  return end_of(step.result, operation.shape.registers() * (operation.has(kTwoAddresses) ? 2 : 1));
}

}  // namespace

unsigned vector_registers_needed(const Instruction& step) {
  if (!step.can_run()) return 0;
  unsigned needed = end_of_result(step);
  for (const Operand& source : step.sources) needed = std::max(needed, end_of_source(source));
  return needed;
}

Instruction with_indexed_registers(const Instruction& plain, u32 m0) {
  constexpr unsigned kResult = 3;
  Instruction step = plain;
  if (!step.can_run() || !is_vector_alu(step.format)) return step;
  const auto displace = [&](Operand& operand, unsigned role) {
    if (!operand.is_vector() || operand.index >= kSpareVector || !field(m0, 12 + role)) return;
    const unsigned index = operand.index % kFirstAccumulator + field(m0, 0, 8);
    operand.index = index < kFirstAccumulator ? operand.index + field(m0, 0, 8) : kPastEveryRegister;
  };
  for (unsigned i = 0; i < step.source_count; ++i) {
    const bool is_result = step.operation->has(kAccumulates) && i + 1 == step.source_count;
    displace(step.sources[i], is_result ? kResult : i);
  }
  displace(step.result, kResult);
  return step;
}

Instruction within_allocation(const Instruction& plain, unsigned allocated) {
  Instruction step = plain;
  if (!step.can_run()) return step;
  if (end_of_result(step) > allocated) {
    step.operation = find_semantics(step.gpu, "v_nop");
    step.execute = step.operation->execute;
    step.source_count = 0;
    step.result = {};
  }
  for (Operand& source : step.sources) {
    if (end_of_source(source) > allocated) source.index = 0;
  }
  return step;
}

}  // namespace hsarr::isa
