#include "emulator/isa/decode/decode.h"

#include <cstring>

#include "emulator/isa/decode/families.h"

namespace hsarr::isa {
namespace {

Instruction decode_one(Processor gpu, const InstructionWords& words, u64 pc, const Identity& identity) {
  constexpr std::array kByFamily{decode_gfx9, decode_gfx10, decode_gfx11, decode_gfx12};
  return kByFamily.at(static_cast<size_t>(target_of(gpu).family))(gpu, words, pc, identity);
}

// Two steps that both read their sources before either writes.
void append_together(const Instruction& first, const Instruction& second, std::vector<Instruction>& steps) {
  const auto reads_first = [&](const Operand& source) {
    return source.is_vector() && source.index == first.result.index;
  };
  if (std::ranges::none_of(second.sources, reads_first)) {
    steps.insert(steps.end(), {first, second});
    return;
  }
  Instruction move = first;
  move.operation = find_semantics(first.gpu, "v_mov_b32");
  move.execute = move.operation->execute;
  move.lanes = move.operation->lanes;
  move.source_count = 1;
  move.sources = {vector_register(kSpareVector)};
  move.result.type = Type::u32;
  move.flag_source = {};
  move.clamp = false;
  find_shortcuts(move);
  steps.emplace_back(first).result.index = kSpareVector;
  steps.insert(steps.end(), {second, move});
}

void decode_dual(Processor gpu, const InstructionWords& words, u64 pc, std::vector<Instruction>& steps) {
  Instruction first = decode_gfx11_dual(gpu, words, pc, false), second = decode_gfx11_dual(gpu, words, pc, true);
  first.size = second.size = std::max(first.size, second.size);
  if (!first.can_run() || !second.can_run()) return steps.push_back(first.can_run() ? second : first);
  append_together(first, second, steps);
}

// The low or the high half of a packed instruction, as an instruction of its own.
Instruction packed_half(const Instruction& packed, bool is_high) {
  Instruction in = packed;
  if (is_high && in.name == "v_pk_mov_b32") {
    in.sources[0] = in.sources[1];
    in.sources[0].high_first_bit = in.sources[1].first_bit;
  }
  if (in.name == "v_pk_mov_b32") {
    in.sources[1] = {};
    in.source_count = 1;
  }
  for (Operand& source : std::span(in.sources).first(in.source_count)) {
    if (is_high) {
      source.first_bit = source.high_first_bit;
      source.negated = source.high_negated;
    }
    if (source.first_bit == 32) {
      source.first_bit = 0;
      source.constant >>= 32;
      ++source.index;
    }
  }
  if (is_16_bit(in.result.type)) {
    in.result.first_bit = is_high ? 16 : 0;
    in.result.keeps_rest = true;
  } else if (is_high) {
    ++in.result.index;
  }
  find_shortcuts(in);
  return in;
}

// A step that fetches the operand `lds_direct` for the one after it.
Instruction lds_direct_step(const Instruction& user) {
  const Semantics* operation = find_semantics(user.gpu, "lds_direct");
  Instruction step{.execute = operation->execute, .operation = operation};
  step.result = vector_register(kLdsDirectVector);
  step.gpu = user.gpu;
  step.size = user.size;
  step.pc = user.pc;
  step.name = user.name;
  return step;
}

}  // namespace

void decode(Processor gpu, std::span<const std::byte> code, u64 pc, std::vector<Instruction>& steps) {
  InstructionWords words{};
  std::memcpy(words.data(), code.data(), std::min(code.size(), sizeof words));
  const Identity identity = identify(gpu, words[0] | u64{words[1]} << 32);
  const size_t first_step = steps.size();
  if (identity.format == Format::vopd) {
    decode_dual(gpu, words, pc, steps);
  } else if (const Instruction in = decode_one(gpu, words, pc, identity); in.can_run() && in.operation->has(kPacked)) {
    append_together(packed_half(in, false), packed_half(in, true), steps);
  } else {
    steps.push_back(in);
  }
  if (const Instruction& first = steps[first_step]; first.can_run() && first.sources[0].index == kLdsDirectVector) {
    steps.insert(steps.begin() + static_cast<i64>(first_step), lds_direct_step(first));
  }
  if (steps.back().size > code.size()) {
    steps.resize(first_step + 1);
    steps.back() = decode_one(gpu, words, pc, {});
    steps.back().size = code.size();
  }
}

}  // namespace hsarr::isa
