#include <span>

#include "emulator/isa/decode/decoder.h"

namespace hsarr::isa {
namespace {

constexpr unsigned kSdwaCode = 0xf9;
constexpr unsigned kSdwaDword = 6;
constexpr unsigned kDpp16Code = 0xfa;
constexpr unsigned kDpp8Code = 0xe9;
constexpr unsigned kDpp8InactiveCode = 0xea;
constexpr std::array<f32, 4> kOutputScales = {1, 2, 4, 0.5};

void select_sdwa_part(Operand& operand, unsigned select) {
  if (select >= kSdwaDword) return;
  operand.bit_count = select < 4 ? 8 : 16;
  operand.first_bit = operand.bit_count * (select % 4);
}

int dpp16_source(unsigned control, int lane, bool stays_in_rows) {
  const int row = lane & ~15, column = lane & 15, count = static_cast<int>(control & 15);
  const auto in_row = [&](int source) { return source >= 0 && source < 16 ? row + source : Dpp::kNoLane; };
  if (control < 0x100) return (lane & ~3) + static_cast<int>(field(control, 2 * (lane & 3), 2));
  // clang-format off
  switch (control & ~15U) {
    case 0x100: return in_row(column + count);
    case 0x110: return in_row(column - count);
    case 0x120: return in_row((column - count) & 15);
    case 0x150: return in_row(count);
    case 0x160: return in_row(column ^ count);
    default: break;
  }
  switch (control) {
    case 0x140: return lane ^ 15;
    case 0x141: return lane ^ 7;
    default: if (stays_in_rows) return Dpp::kNoLane;
  }
  switch (control) {
    case 0x130: return lane < 63 ? lane + 1 : Dpp::kNoLane;
    case 0x134: return (lane + 1) & 63;
    case 0x138: return lane - 1;
    case 0x13c: return (lane - 1) & 63;
    case 0x142: return row - 1;
    case 0x143: return (lane & 32) - 1;
    default: return Dpp::kNoLane;
  }
  // clang-format on
}

bool is_whole(const Operand& operand) {
  return operand.first_bit == 0 && operand.bit_count == 32 && !operand.absolute && !operand.negated &&
         operand.type != Type::f16 && operand.type != Type::pair;
}

}  // namespace

void find_shortcuts(Instruction& in) {
  const auto sources = std::span(in.sources).first(in.source_count);
  const auto has_floats = [](const Operand& operand) { return is_float(operand.type); };
  in.heeds_mode = has_floats(in.result) || std::ranges::any_of(sources, has_floats);
  in.is_plain = is_whole(in.result) && std::ranges::all_of(sources, is_whole) && !in.has_dpp && !in.clamp &&
                in.output_scale == 1 && !in.operation->has(kFlushes);
  const auto is_narrow = [](const Operand& operand) { return !is_64_bit(operand.type); };
  in.is_simple = in.is_plain && is_narrow(in.result) && std::ranges::all_of(sources, is_narrow) && !in.flag_source &&
                 !in.flag_result;
}

// Reads the word of a DPP instruction, and gives the code of its first source.
unsigned Decoder::dpp(unsigned code, u32 word) {
  const bool is_dpp8 = dialect_.has_dpp_within_rows && (code == kDpp8Code || code == kDpp8InactiveCode);
  if (code != kDpp16Code && !is_dpp8) return code;
  in_.has_dpp = true;
  in_.size += 4;
  Dpp& dpp = in_.dpp;
  dpp.zero_if_invalid = is_dpp8 || field(word, 19);
  dpp.reads_inactive = is_dpp8 ? code == kDpp8InactiveCode : dialect_.has_dpp_within_rows && field(word, 18);
  for (int lane = 0; lane < 64; ++lane) {
    if (is_dpp8) {
      dpp.source[lane] = static_cast<i8>((lane & ~7) + field(word, 8 + 3 * (lane & 7), 3));
    } else {
      dpp.source[lane] = static_cast<i8>(dpp16_source(field(word, 8, 9), lane, dialect_.has_dpp_within_rows));
      if (!field(word, 28 + lane / 16) || !field(word, 24 + lane / 4 % 4)) dpp.enabled &= ~(u64{1} << lane);
    }
  }
  return kFirstVectorCode + field(word, 0, 8);
}

// The operands as the short formats have them; the long ones then name other scalar registers.
void Decoder::vector_operands(unsigned result, std::array<unsigned, 3> sources) {
  if (operation_.has(kLiteralSecond)) sources = {sources[0], kLiteralCode, sources[1]};
  if (operation_.has(kLiteralThird)) sources[2] = kLiteralCode;
  in_.source_count = operation_.source_count();
  if (operation_.has(kAccumulates)) sources.at(in_.source_count - 1) = kFirstVectorCode + result;
  for (unsigned i = 0; i < in_.source_count; ++i) in_.sources[i] = source(sources[i], operation_.sources[i]);

  if (operation_.has(kScalarResult)) {
    in_.result = scalar_result(result);
    in_.result.type = operation_.result;
  } else if (operation_.result != Type::none) {
    in_.result = vector_register(result, operation_.result);
  }
  if (is_16_bit(operation_.result)) {
    in_.result.bit_count = 16;
    in_.result.keeps_rest = dialect_.keeps_other_half || operation_.has(kKeepsHalf);
  }
  if (operation_.has(kReadsFlag)) in_.flag_source = scalar_register(kVcc);
  if (operation_.has(kWritesFlag)) in_.flag_result = scalar_register(kVcc);
}

void Decoder::sdwa() {
  in_.size += 4;
  const auto code = [&](unsigned index, unsigned scalar_bit) { return index + (bits(scalar_bit) ? 0 : 256); };
  vector_operands(bits(17, 8), {code(bits(32, 8), 55), code(bits(9, 8), 63), 0});
  for (unsigned i = 0; i < std::min<unsigned>(in_.source_count, 2); ++i) {
    Operand& source = in_.sources[i];
    select_sdwa_part(source, bits(48 + 8 * i, 3));
    source.sign_extends = bits(51 + 8 * i);
    source.negated = bits(52 + 8 * i);
    source.absolute = bits(53 + 8 * i);
  }
  if (in_.format == Format::vopc) {
    if (bits(47)) in_.flag_result = scalar_result(bits(40, 7));
    return;
  }
  select_sdwa_part(in_.result, bits(40, 3));
  const bool fills_register = bits(40, 3) >= kSdwaDword;
  in_.result.sign_extends = bits(43, 2) == 1 && !fills_register;
  in_.result.keeps_rest = bits(43, 2) == 2 && (!fills_register || in_.result.keeps_rest);
  in_.clamp = bits(45);
  in_.output_scale = kOutputScales[bits(46, 2)];
}

void Decoder::short_operands() {
  const unsigned first = bits(0, 9);
  vector_operands(bits(17, 8), {dpp(first, words_[1]), kFirstVectorCode + bits(9, 8), 0});
  for (unsigned i = 0; i < 2 && first == kDpp16Code; ++i) {
    in_.sources[i].negated = bits(52 + 2 * i);
    in_.sources[i].absolute = bits(53 + 2 * i);
  }
}

void Decoder::short_operands_or_sdwa() { bits(0, 9) == kSdwaCode ? sdwa() : short_operands(); }

void Decoder::long_vector() {
  const std::array sources = {first_long_source(), bits(41, 9), bits(50, 9)};
  vector_operands(bits(0, 8), sources);
  if (operation_.has(kReadsFlag) && in_.source_count < 3) in_.flag_source = source(sources[2], Type::u64);
  if (operation_.has(kWritesFlag)) in_.flag_result = scalar_result(in_.result ? bits(8, 7) : bits(0, 7));
  const bool has_carry_field = in_.result && in_.flag_result;
  for (unsigned i = 0; i < in_.source_count; ++i) {
    in_.sources[i].negated = in_.sources[i].high_negated = bits(61 + i);
    in_.sources[i].absolute = !has_carry_field && bits(8 + i);
    if (is_16_bit(in_.sources[i].type) && bits(11 + i)) in_.sources[i].first_bit = 16;
  }
  if (operation_.has(kTruthTable)) {
    const u64 table = bits(59, 2) << 6 | bits(8, 3) << 3 | bits(61, 3);
    in_.flag_source = constant_operand(table << 32 | table);
    for (Operand& source : in_.sources) source.negated = source.absolute = false;
  }
  if (is_16_bit(operation_.result) && bits(14) && !operation_.has(kScalarResult)) {
    in_.result.first_bit = 16;
    in_.result.keeps_rest = true;
  }
  in_.clamp = bits(15);
  in_.output_scale = operation_.has(kTruthTable) ? 1 : kOutputScales[bits(59, 2)];
  if (in_.flag_source.is_vector() || (has_literal_ && !dialect_.has_long_literals)) is_illegal_ = true;
  if (operation_.has(kLiteralSecond | kLiteralThird | kPacked)) is_illegal_ = true;
  finish_vector();
}

void Decoder::packed_vector() {
  std::array sources = {first_long_source(), bits(41, 9), bits(50, 9)};
  vector_operands(bits(0, 8), sources);
  if (operation_.has(kMatrix)) return matrix();
  const std::array high_selects = {bits(59), bits(60), bits(14)};
  for (unsigned i = 0; i < in_.source_count; ++i) {
    Operand& operand = in_.sources[i];
    if (operation_.has(kMixed)) {
      if (high_selects[i]) operand = source(sources[i], Type::f16);
      operand.first_bit = high_selects[i] ? 16 * bits(11 + i) : 0;
      operand.absolute = bits(8 + i);
    } else if (operation_.has(kPacked) || operand.type == Type::pair) {
      const unsigned half = operand.type == Type::f32 || operand.type == Type::u32 ? 32 : 16;
      operand.first_bit = half * bits(11 + i);
      operand.high_first_bit = half * high_selects[i];
    }
    operand.negated = bits(61 + i);
    operand.high_negated = bits(8 + i);
  }
  if (operation_.has(kHighResult)) in_.result.first_bit = 16;
  in_.clamp = bits(15);
  if (has_literal_ && !dialect_.has_long_literals) is_illegal_ = true;
  finish_vector();
}

// LLVM takes only vector registers, but the hardware's coordinate may be a scalar too.
void Decoder::interpolation() {
  vector_operands(bits(0, 8), {bits(32, 9) | kFirstVectorCode, bits(41, 9), bits(50, 9) | kFirstVectorCode});
  if (has_literal_) is_illegal_ = true;
  for (unsigned i = 0; i < in_.source_count; ++i) {
    in_.sources[i].negated = bits(61 + i);
    if (is_16_bit(in_.sources[i].type)) in_.sources[i].first_bit = 16 * bits(11 + i);
  }
  if (is_16_bit(operation_.result)) in_.result.first_bit = 16 * bits(14);
  in_.clamp = bits(15);
  finish_vector();
}

void Decoder::finish_vector() {
  if (in_.name.starts_with("v_accvgpr")) {
    if (in_.name != "v_accvgpr_write_b32") in_.sources[0].index += kFirstAccumulator * in_.sources[0].is_vector();
    if (in_.name != "v_accvgpr_read_b32") in_.result.index += kFirstAccumulator;
  }
  if (operation_.has(kWritesExec) && dialect_.compares_only_to_exec) in_.flag_result = scalar_register(kExec);
  in_.lanes = in_.clamp && operation_.saturating ? operation_.saturating : operation_.lanes;
}

}  // namespace hsarr::isa
