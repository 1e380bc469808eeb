#pragma once

// Takes one instruction's fields apart. This class has what all GPUs encode alike, in decoder.cpp and
// decoder_vector.cpp. families.h has a decoder for each family.

#include "emulator/isa/decode/instruction.h"

namespace hsarr::isa {

using InstructionWords = std::array<u32, 5>;

// Where the families differ in what a field means, and not in where it is.
struct Dialect {
  bool swaps_m0_and_null = false;
  bool has_lds_direct = false;
  bool has_long_literals = false;      // In the 64-bit vector formats.
  bool keeps_other_half = false;       // Of the register that takes a 16-bit result.
  bool compares_only_to_exec = false;  // v_cmpx leaves VCC alone.
  bool has_dpp_within_rows = false;    // DPP8, and a choice to read inactive lanes, but no moves across rows.
};

class Decoder {
 public:
  Instruction decode();

 protected:
  Decoder(Processor gpu, Dialect dialect, const InstructionWords& words, u64 pc, const Identity& identity);
  ~Decoder() = default;

  // The formats that each family lays out in its own way.
  virtual void scalar_memory() = 0;
  virtual void lds() = 0;
  virtual void flat() = 0;
  virtual void buffer() = 0;
  virtual void image() = 0;
  virtual void short_vector() = 0;
  virtual unsigned first_long_source() { return bits(32, 9); }
  virtual void matrix() {}

  // What those have in common.
  enum class Segment : u8 { flat, scratch, global };
  static constexpr unsigned kNoBase = 0x7f;
  void scalar_memory_operands(bool coherent);
  void lds_operands(bool uses_gds);
  void flat_operands(Segment segment, unsigned offset_bits);
  void buffer_operands();
  void image_operands(bool coherent, unsigned sampler, bool needs_more);
  void short_operands();
  void short_operands_or_sdwa();
  void vector_operands(unsigned result, std::array<unsigned, 3> sources);
  unsigned dpp(unsigned code, u32 word);
  void finish_vector();
  Instruction finish();

  u32 bits(unsigned first, unsigned count = 1) const { return field(in_.bits, first, count); }
  bool has(Target::Feature feature) const { return target_of(in_.gpu).has(feature); }
  bool is_named_for_lds() const { return in_.name.find("_lds_") != std::string_view::npos; }
  Operand source(unsigned code, Type type);
  Operand scalar_result(unsigned code) const;
  void require_implemented(bool condition) { is_unimplemented_ |= !condition; }

  const InstructionWords& words_;
  const Semantics& operation_;
  Instruction in_;

 private:
  Operand literal(Type type);
  Operand data_register(unsigned index, unsigned accumulator_bit) const;

  void scalar_alu();
  void scalar_immediate();
  void long_vector();
  void packed_vector();
  void interpolation();
  void sdwa();

  const Dialect dialect_;
  bool has_literal_ = false;
  bool is_illegal_;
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
