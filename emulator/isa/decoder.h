#pragma once

// Takes one instruction's fields apart. decoder.cpp has the scalar and memory formats, decoder_vector.cpp the rest.

#include "emulator/isa/instruction.h"

namespace hsarr::isa {

using InstructionWords = std::array<u32, 5>;

class Decoder {
 public:
  Decoder(Gpu gpu, const InstructionWords& words, u64 pc, const Identity& identity);

  Instruction decode();
  Instruction decode_dual(bool second);

 private:
  u32 bits(unsigned first, unsigned count = 1) const { return field(in_.bits, first, count); }
  // A field that moved in gfx11.
  u32 bit_at(unsigned before_gfx11, unsigned since_gfx11) const { return bits(gfx11_ ? since_gfx11 : before_gfx11); }

  Operand scalar_result(unsigned code) const;
  Operand source(unsigned code, Type type);
  Operand literal(Type type);
  Operand data_register(unsigned index, unsigned accumulator_bit) const;
  Instruction finish();

  void scalar_alu();
  void scalar_immediate();
  void scalar_memory();
  void lds();
  void flat();
  void buffer();
  void image();

  void short_vector();
  void long_vector();
  void packed_vector();
  void matrix();
  void vector_operands(unsigned result, std::array<unsigned, 3> sources);
  void half_registers();
  void sdwa();
  unsigned dpp(unsigned code, u32 word);
  void finish_vector();

  const InstructionWords& words_;
  const bool rdna_, gfx11_;
  const Format shortest_format_;
  const Operation& operation_;
  Instruction in_;
  bool has_literal_ = false;
  bool is_illegal_ = false;
  bool is_unimplemented_;
};

// Sets the fields that let a vector instruction skip work.
void find_shortcuts(Instruction& in);

constexpr unsigned kLiteralCode = 255;
constexpr unsigned kFirstVectorCode = 256;

inline Operand vector_register(unsigned index, Type type = Type::u32) {
  return {.kind = Operand::Kind::vector, .type = type, .index = static_cast<u16>(index)};
}

inline Operand scalar_register(unsigned index) {
  return {.kind = Operand::Kind::scalar, .index = static_cast<u16>(index)};
}

inline Operand constant_operand(u64 value, Type type = Type::u32) {
  return {.kind = Operand::Kind::constant, .type = type, .constant = value};
}

}  // namespace hsarr::isa
