#include "emulator/isa/decode/decoder.h"

#include "emulator/isa/fault.h"

namespace hsarr::isa {
namespace {

// Its sources are decoded all the same, since a literal among them makes the instruction longer.
constexpr Semantics kMissingOperation{.sources = {Type::u32, Type::u32, Type::u32}};
constexpr std::string_view kUnknownName = "unknown instruction";

[[noreturn]] void stop_illegal(const Instruction&, Gang&) { throw Fault{Stop::Kind::illegal_instruction}; }
[[noreturn]] void stop_unimplemented(const Instruction&, Gang&) { throw Fault{Stop::Kind::unimplemented_instruction}; }

bool is_short(Format format) {
  return format < Format::smem || format == Format::vop1 || format == Format::vop2 || format == Format::vopc ||
         format == Format::unknown;
}

u64 float_constant(unsigned index, Type type, bool has_bfloats) {
  constexpr std::array<f64, 9> kValues = {0.5, -0.5, 1, -1, 2, -2, 4, -4, 0x1.45f306dc9c882p-3 /* 1 / 2 pi */};
  if (is_64_bit(type)) return to_bits(kValues[index]);
  const auto single = static_cast<f32>(kValues[index]);
  if (has_bfloats && (type == Type::b16 || type == Type::pair)) return to_bits(single) >> 16;
  return type == Type::f16 || type == Type::pair ? to_half(single) : to_bits(single);
}

}  // namespace

Decoder::Decoder(Processor gpu, Dialect dialect, const InstructionWords& words, u64 pc, const Identity& identity)
    : words_(words),
      operation_(identity.opcode.operation ? *identity.opcode.operation : kMissingOperation),
      dialect_(dialect),
      is_illegal_(identity.opcode.name.empty()),
      is_unimplemented_(!identity.opcode.operation) {
  in_.gpu = gpu;
  in_.format = identity.format;
  in_.size = is_short(identity.format) ? 4 : 8;
  in_.pc = pc;
  in_.bits = words[0] | u64{words[1]} << 32;
  in_.extra_words = {words[2], words[3], words[4]};
  in_.name = is_illegal_ ? kUnknownName : identity.opcode.name;
}

Instruction Decoder::decode() {
  // clang-format off
  switch (in_.format) {
    case Format::sop1: case Format::sop2: case Format::sopc: scalar_alu(); break;
    case Format::sopk: case Format::sopp: scalar_immediate(); break;
    case Format::smem: scalar_memory(); break;
    case Format::vop1: case Format::vop2: case Format::vopc: short_vector(); finish_vector(); break;
    case Format::vop3: long_vector(); break;
    case Format::vop3p: packed_vector(); break;
    case Format::vinterp: interpolation(); break;
    case Format::ds: lds(); break;
    case Format::flat: flat(); break;
    case Format::mubuf: case Format::mtbuf: buffer(); break;
    case Format::mimg: case Format::vsample: image(); break;
    case Format::vopd: case Format::unknown: break;
  }
  // clang-format on
  return finish();
}

Instruction Decoder::finish() {
  if (has_literal_) in_.size += 4;
  if (is_illegal_ || is_unimplemented_) {
    in_.execute = is_illegal_ ? stop_illegal : stop_unimplemented;
  } else {
    in_.execute = operation_.execute;
    in_.operation = &operation_;
    find_shortcuts(in_);
  }
  return in_;
}

Operand Decoder::scalar_result(unsigned code) const {
  constexpr unsigned kNull = 125;
  code &= 0x7f;
  if (dialect_.swaps_m0_and_null && (code | 1) == kNull) code ^= 1;
  return scalar_register(code == kNull ? kDiscard : code);
}

Operand Decoder::literal(Type type) {
  has_literal_ = true;
  const u32 word = words_[in_.size / 4];
  if (type == Type::f64) return constant_operand(u64{word} << 32, type);
  return constant_operand(type == Type::i64 ? static_cast<u64>(static_cast<i32>(word)) : word, type);
}

Operand Decoder::source(unsigned code, Type type) {
  if (code >= kFirstVectorCode) return vector_register(code - kFirstVectorCode, type);
  if (code < 128) {
    const u16 index = scalar_result(code).index;
    return index == kDiscard ? constant_operand(0, type) : Operand{Operand::Kind::scalar, type, index};
  }
  if (code <= 192) return constant_operand(code - 128, type);
  if (code <= 208) return constant_operand(u64{192} - code, type);
  if (code >= 240 && code <= 248)
    return constant_operand(float_constant(code - 240, type, in_.name.ends_with("_bf16")), type);
  // clang-format off
  switch (code) {
    case 235: return constant_operand(kLdsAperture, type);
    case 236: return constant_operand(kLdsAperture + low_bits(32), type);
    case 237: return constant_operand(kScratchAperture, type);
    case 238: return constant_operand(kScratchAperture + low_bits(32), type);
    case 251: return {Operand::Kind::vcc_is_zero, type};
    case 252: return {Operand::Kind::exec_is_zero, type};
    case 253: return {Operand::Kind::scc, type};
    case kLiteralCode: return literal(type);
    default: break;
  }
  // clang-format on
  constexpr unsigned kLdsDirectCode = 254;
  const bool has_lds_direct = is_vector_alu(in_.format) && dialect_.has_lds_direct;
  if (code == kLdsDirectCode && has_lds_direct) return vector_register(kLdsDirectVector, type);
  is_illegal_ = true;
  return constant_operand(0, type);
}

Operand Decoder::data_register(unsigned index, unsigned accumulator_bit) const {
  return vector_register(index + (has(Target::kUnifiedRegisters) && bits(accumulator_bit) ? kFirstAccumulator : 0));
}

void Decoder::scalar_alu() {
  std::array<unsigned, 3> codes = {bits(0, 8), bits(8, 8), kLiteralCode};
  const unsigned count =
      operation_.lanes
          ? operation_.source_count()
          : std::min(operation_.source_count(), (in_.format == Format::sop1 ? 1U : 2U) + operation_.has(kAccumulates));
  if (operation_.has(kLiteralSecond)) std::swap(codes[1], codes[2]);
  if (operation_.has(kAccumulates)) codes.at(count - 1) = bits(16, 7);
  for (unsigned i = 0; i < count; ++i) in_.sources[i] = source(codes[i], operation_.sources[i]);
  if (in_.format != Format::sopc) in_.result = scalar_result(bits(16, 7));
  if (operation_.lanes) {  // Floats, which go the way of a vector instruction.
    in_.lanes = operation_.lanes;
    in_.source_count = count;
    in_.result.type = operation_.result;
    if (in_.name == "s_cvt_hi_f32_f16") in_.sources[0].first_bit = 16;
  }
  in_.immediate = static_cast<i32>(bits(8, 8));
}

void Decoder::scalar_immediate() {
  in_.immediate = signed_field(in_.bits, 0, 16);
  if (in_.format == Format::sopp) return;
  in_.result = scalar_result(bits(16, 7));
  in_.sources[0] = operation_.has(kLiteralSecond) ? literal(Type::u32) : source(bits(16, 7), Type::u32);
  in_.sources[1] = constant_operand(operation_.sources[1] == Type::i32 ? in_.immediate : bits(0, 16));
}

void Decoder::scalar_memory_operands(bool coherent) {
  in_.base = scalar_register(2 * bits(0, 6));
  in_.result = scalar_result(bits(6, 7));
  in_.returns = in_.coherent = coherent;
}

void Decoder::lds_operands(bool uses_gds) {
  in_.immediate = static_cast<i32>(bits(0, 16));
  in_.sources = {vector_register(bits(32, 8)), data_register(bits(40, 8), 25), data_register(bits(48, 8), 25)};
  in_.result = data_register(bits(56, 8), 25);
  require_implemented(!uses_gds || in_.name.starts_with("ds_gws"));
}

// With an address register, which a scratch instruction may turn out to lack.
void Decoder::flat_operands(Segment segment, unsigned offset_bits) {
  in_.immediate = segment == Segment::flat ? bits(0, offset_bits - 1) : signed_field(in_.bits, 0, offset_bits);
  const unsigned base = bits(48, 7);
  if (segment != Segment::flat && base != kNoBase && scalar_result(base).index != kDiscard)
    in_.base = scalar_result(base);
  in_.sources = {vector_register(bits(32, 8)), data_register(bits(40, 8), 55)};
  in_.result = data_register(bits(56, 8), 55);
}

void Decoder::buffer_operands() {
  in_.immediate = static_cast<i32>(bits(0, 12));
  in_.returns = in_.coherent = bits(14);
  in_.element_format = bits(19, 7);
  in_.result = data_register(bits(40, 8), 55);
  in_.base = scalar_register(4 * bits(48, 5));
  in_.sources = {vector_register(bits(32, 8)), in_.result, source(bits(56, 8), Type::u32)};
  if (has_literal_) is_illegal_ = true;
}

// `needs_more`: it asks for a report of failures, or has a short descriptor.
void Decoder::image_operands(bool coherent, unsigned sampler, bool needs_more) {
  require_implemented(!needs_more);
  in_.returns = in_.coherent = coherent;
  in_.result = data_register(bits(40, 8), 16);
  in_.base = scalar_register(4 * bits(48, 5));
  in_.sources = {vector_register(bits(32, 8)), in_.result, scalar_register(4 * sampler)};
}

}  // namespace hsarr::isa
