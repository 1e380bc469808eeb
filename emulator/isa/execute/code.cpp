#include "emulator/isa/execute/code.h"

#include "emulator/isa/decode/decode.h"
#include "emulator/isa/decode/register_range.h"
#include "emulator/isa/execute/gang.h"
#include "emulator/isa/execute/inexact.h"

namespace hsarr::isa {
namespace {

constexpr unsigned kLongestBlock = 256;
constexpr size_t kLongestInstruction = 20;
constexpr size_t kMostCachedSteps = 200'000;

bool may_write_exec(const Instruction& step) {
  const auto reaches_exec = [&](const Operand& operand) {
    const unsigned count = step.format == Format::smem ? 16 : 2;
    return operand.kind == Operand::Kind::scalar && operand.index + count > kExec && operand.index < kDiscard;
  };
  return step.operation->has(kWritesExec) || reaches_exec(step.result) || reaches_exec(step.flag_result);
}

// A step that keeps the gang's books before or after an instruction.
template <void (Gang::*kDeed)()>
Instruction chore_for(const Instruction& step) {
  static constexpr Semantics kOperation{[](const Instruction&, Gang& gang) { (gang.*kDeed)(); }, kChore};
  return {.execute = kOperation.execute, .operation = &kOperation, .pc = step.pc, .name = step.name};
}

void append_with_chores(const Instruction& step, Decoding decoding, std::vector<Instruction>& steps) {
  if (!step.can_run()) return steps.push_back(step);
  if (step.operation->has(kNoEffect)) {
    if (decoding.is_observed) steps.push_back(step);
    return;
  }
  if (step.reads_wave_number()) steps.push_back(chore_for<&Gang::number_waves>(step));
  if (!step.operation->has(kKnowsShorthand)) steps.push_back(chore_for<&Gang::drop_shorthand>(step));
  steps.push_back(step);
  if (may_write_exec(step)) steps.push_back(chore_for<&Gang::copy_exec>(step));
}

}  // namespace

void CodeCache::begin(Decoding decoding, u64 dispatch) {
  decoding_ = decoding;
  dispatch_ = dispatch;
  if (decoded_steps_ > kMostCachedSteps) {
    blocks_.clear();
    recent_ = {};
    decoded_steps_ = 0;
  }
}

// Code may have been replaced since the last dispatch, and nothing tells us, so each dispatch compares the bytes once.
Block& CodeCache::look_up(u64 pc, MemoryView& memory) {
  Block& block = blocks_[pc];
  if (block.checked_for == dispatch_) return block;
  std::vector<std::byte> joined;
  const auto code = memory.at_least(kLongestBlock * kLongestInstruction, pc, joined);
  if (code.empty()) throw Fault{Stop::Kind::memory_fault, Fault::kFirstActive, pc};
  const bool is_unchanged = block.decoding == decoding_ && !block.bytes.empty() && block.bytes.size() <= code.size() &&
                            std::memcmp(block.bytes.data(), code.data(), block.bytes.size()) == 0 &&
                            (block.steps.empty() || block.steps.back().can_run());
  if (!is_unchanged) {
    block = {.pc = pc, .end_pc = pc, .decoding = decoding_};
    decode_block(block, code);
  }
  block.checked_for = dispatch_;
  return block;
}

void CodeCache::decode_block(Block& block, std::span<const std::byte> code) {
  std::vector<Instruction> decoded;
  for (bool ended = false; !ended && block.length < kLongestBlock && block.end_pc - block.pc < code.size();) {
    decoded.clear();
    decode(decoding_.gpu, code.subspan(block.end_pc - block.pc), block.end_pc, decoded);
    for (const Instruction& step : decoded) {
      append_with_chores(step, decoding_, block.steps);
      block.vector_registers = std::max(block.vector_registers, vector_registers_needed(step));
      block.is_inexact |= cause_of_doubt(step).has_value();
    }
    const Instruction& last = decoded.back();
    block.end_pc = last.next_pc();
    ++block.length;
    ended = !last.can_run() || last.operation->has(kEndsBlock);
    const Dataflow::Unit unit = ended ? dataflow_of(last, decoding_.wave_size).unit : Dataflow::Unit::other;
    if (unit == Dataflow::Unit::call || unit == Dataflow::Unit::function_return) block.jump = unit;
  }
  block.steps.shrink_to_fit();
  for (size_t i = 0; decoding_.is_observed && i < block.steps.size(); ++i) {
    block.flows.push_back(dataflow_of(block.steps[i], decoding_.wave_size));
  }
  block.bytes.assign(code.begin(), code.begin() + static_cast<i64>(block.end_pc - block.pc));
  decoded_steps_ += block.length;
}

}  // namespace hsarr::isa
