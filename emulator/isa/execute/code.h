#pragma once

// Decoded code, kept from one dispatch to the next. Each thread has its own.

#include <unordered_map>
#include <vector>

#include "emulator/isa/decode/dataflow.h"
#include "emulator/isa/execute/memory_view.h"

namespace hsarr::isa {

// What the steps of some bytes depend on.
struct Decoding {
  Processor gpu = kDefaultProcessor;
  unsigned wave_size = 64;
  bool is_observed = false;  // Only an observer wants the steps that have no effect, and the dataflow.

  bool operator==(const Decoding&) const = default;
};

// Instructions that run one after the other, up to a branch.
struct Block {
  u64 pc = 0;
  u64 checked_for = 0;  // The last dispatch that found `bytes` still in memory.
  u64 end_pc = 0;
  unsigned length = 0;                 // Counts the instructions that need no step too.
  unsigned vector_registers = 0;       // How many its steps need.
  bool is_inexact = false;             // One of its steps is, as inexact.h has it.
  std::optional<Dataflow::Unit> jump;  // If it ends in a call or a return.
  std::vector<Instruction> steps;
  std::vector<Dataflow> flows;         // Of each step.
  std::array<Block*, 2> successors{};  // Guesses: the next block, and the latest branch target.
  std::optional<bool> suits_convoy;    // Unknown until one comes to it.
  std::vector<const Instruction*> convoy_steps;
  Decoding decoding;
  std::vector<std::byte> bytes;
};

class CodeCache {
 public:
  // Blocks from before this call must not be used after it. `dispatch` is never zero, and unique in the process.
  void begin(Decoding decoding, u64 dispatch);

  // Throws a Fault if `pc` is not mapped.
  Block& block_at(u64 pc, MemoryView& memory) { return confirm(recent_[pc / 4 % recent_.size()], pc, memory); }
  Block& successor(Block& block, u64 pc, MemoryView& memory) {
    return confirm(block.successors[pc != block.end_pc], pc, memory);
  }

 private:
  Block& confirm(Block*& guess, u64 pc, MemoryView& memory) {
    if (!guess || guess->pc != pc || guess->checked_for != dispatch_) guess = &look_up(pc, memory);
    return *guess;
  }
  Block& look_up(u64 pc, MemoryView& memory);
  void decode_block(Block& block, std::span<const std::byte> code);

  std::array<Block*, 64> recent_{};
  std::unordered_map<u64, Block> blocks_;
  size_t decoded_steps_ = 0;
  Decoding decoding_;
  u64 dispatch_ = 0;
};

}  // namespace hsarr::isa
