// The encodings of Vega and CDNA.

#include "emulator/isa/decode/families.h"

namespace hsarr::isa {
namespace {

class Gfx9Decoder final : public Decoder {
 public:
  Gfx9Decoder(Processor gpu, const InstructionWords& words, u64 pc, const Identity& identity)
      : Decoder(gpu, {.has_lds_direct = !target_of(gpu).has(Target::kUnifiedRegisters)}, words, pc, identity) {}

  // A product, with the eight bytes before it that say where its scales are: in a byte of a register, or in the
  // exponent of a constant.
  Instruction decode_scaled(u64 prefix) {
    for (const unsigned i : {0, 1}) {
      const unsigned code = field(prefix, 32 + 9 * i, 9);
      require_implemented(code != kLiteralCode);
      in_.scales[i] = source(code == kLiteralCode ? 0 : code, Type::u32);
      in_.scales[i].first_bit =
          code >= 240 && code <= 248 ? 23 : 8 * (field(prefix, 11 + i) + 2 * field(prefix, 59 + i));
    }
    Instruction scaled = decode();
    scaled.size += 8;
    scaled.name = scaled.name.find("16x16") != std::string_view::npos ? "v_mfma_scale_f32_16x16x128_f8f6f4"
                                                                      : "v_mfma_scale_f32_32x32x64_f8f6f4";
    return scaled;
  }

 private:
  void scalar_memory() override {
    scalar_memory_operands(bits(16));
    const bool has_immediate = bits(17);
    if (has_immediate) in_.immediate = signed_field(in_.bits, 32, 21);
    if (bits(14)) {
      in_.sources[2] = source(bits(57, 7), Type::u32);
    } else {
      in_.sources[2] = has_immediate ? constant_operand(0) : source(bits(32, 7), Type::u32);
    }
  }

  void lds() override { lds_operands(bits(16)); }

  void flat() override {
    const auto segment = static_cast<Segment>(bits(14, 2));
    const bool is_cdna3 = has(Target::kCdna3Encodings);
    flat_operands(segment, 13);
    in_.returns = bits(16);
    in_.coherent = in_.returns || (is_cdna3 && bits(25));
    in_.to_lds = is_cdna3 ? is_named_for_lds() : bits(13) != 0;
    if (segment == Segment::scratch && (is_cdna3 ? !bits(13) : static_cast<bool>(in_.base))) in_.sources[0] = {};
  }

  void buffer() override {
    buffer_operands();
    in_.has_offset = bits(12);
    in_.has_index = bits(13);
    if (in_.format != Format::mubuf) return;
    in_.coherent |= has(Target::kCdna3Encodings) && bits(15);
    in_.to_lds = bits(16);
  }

  void image() override {
    image_operands(bits(13), bits(53, 5), (bits(16) && !has(Target::kUnifiedRegisters)) || bits(17));
    in_.image = {static_cast<u8>(bits(8, 4)), bits(63) != 0, bits(15) != 0, bits(12) != 0, bits(14) != 0};
  }

  void short_vector() override { short_operands_or_sdwa(); }

  // MFMA says for each operand which register file it is in.
  void matrix() override {
    const bool accumulates_apart = !has(Target::kUnifiedRegisters) || bits(15);
    const std::array<bool, 3> is_accumulator = {bits(59) != 0, bits(60) != 0, accumulates_apart};
    for (unsigned i = 0; i < 3; ++i) {
      if (in_.sources[i].is_vector() && is_accumulator[i]) in_.sources[i].index += kFirstAccumulator;
    }
    if (accumulates_apart) in_.result.index += kFirstAccumulator;
  }
};

}  // namespace

Instruction decode_gfx9(Processor gpu, const InstructionWords& words, u64 pc, const Identity& identity) {
  if (identity.opcode.name == "v_mfma_ld_scale_b32") {
    const InstructionWords next{words[2], words[3]};
    const Identity product = identify(gpu, next[0] | u64{next[1]} << 32);
    if (product.opcode.name.ends_with("f8f6f4"))
      return Gfx9Decoder(gpu, next, pc, product).decode_scaled(words[0] | u64{words[1]} << 32);
  }
  return Gfx9Decoder(gpu, words, pc, identity).decode();
}

}  // namespace hsarr::isa
