// The encodings of RDNA 4. Its vector memory instructions have twelve bytes.

#include <utility>

#include "emulator/isa/decode/families.h"
#include "emulator/isa/decode/rdna3_vector.h"

namespace hsarr::isa {
namespace {

// Who must see an access at once.
enum Scope : u8 { kComputeUnit, kShaderEngine, kDevice, kSystem };

class Gfx12Decoder final : public Rdna3VectorDecoder {
 public:
  using Rdna3VectorDecoder::Rdna3VectorDecoder;

 private:
  void scalar_memory() override {
    scalar_memory_operands(bits(21, 2) != kComputeUnit);
    in_.immediate = signed_field(in_.bits, 32, 24);
    in_.sources[2] = source(bits(57, 7), Type::u32);
  }

  void lds() override { lds_operands(false); }

  void vector_memory() {
    in_.size += 4;
    in_.coherent = bits(50, 2) != kComputeUnit;
    in_.returns = operation_.atomic && bits(52);
    in_.result = vector_register(bits(32, 8));
    in_.sources = {vector_register(field(words_[2], 0, 8)), in_.result};
  }

  void flat() override {
    const auto segment = static_cast<Segment>(bits(24, 2));
    vector_memory();
    in_.immediate = signed_field(words_[2], 8, 24);
    in_.sources[1] = vector_register(bits(55, 8));
    const Operand base = scalar_result(bits(0, 7));
    if (segment != Segment::flat && base.index != kDiscard) in_.base = base;
    if (segment == Segment::scratch && !bits(49)) in_.sources[0] = {};
  }

  void buffer() override {
    vector_memory();
    in_.immediate = signed_field(words_[2], 8, 24);
    in_.base = scalar_register(bits(41, 7) & ~3U);
    in_.sources[2] = source(bits(0, 7), Type::u32);
    in_.element_format = bits(55, 7);
    in_.has_offset = bits(62);
    in_.has_index = bits(63);
  }

  // Four address registers are named, and a fifth where there is no sampler. Any others follow the last.
  void image() override {
    const bool has_sampler = std::exchange(in_.format, Format::mimg) == Format::vsample;
    vector_memory();
    in_.base = scalar_register(bits(41, 7) & ~3U);
    if (has_sampler) in_.sources[2] = scalar_register(bits(55, 7) & ~3U);
    const u32 fifth = has_sampler ? field(words_[2], 24, 8) + 1 : bits(56, 8);
    in_.extra_words = {words_[2] >> 8 | fifth << 24};
    in_.image = {static_cast<u8>(bits(22, 4)), bits(5) != 0, bits(6) != 0, has_sampler && bits(13), bits(2) != 0};
    require_implemented(!bits(4) && !(has_sampler ? bits(3) || bits(40) : bits(55)));
  }
};

}  // namespace

Instruction decode_gfx12(Processor gpu, const InstructionWords& words, u64 pc, const Identity& identity) {
  Instruction in = Gfx12Decoder(gpu, words, pc, identity).decode();
  // Where gfx9 has SDWA, op_sel picks the bytes to widen: its first bit the half, and its second the byte in that.
  if (in.format == Format::vop3 && in.name.starts_with("v_cvt_") && in.name.ends_with("8")) {
    in.sources[0].first_bit = 16 * field(in.bits, 11) + (in.name.starts_with("v_cvt_pk") ? 0 : 8 * field(in.bits, 12));
    if (in.can_run()) find_shortcuts(in);
  }
  // A fence within a workgroup touches only caches that its waves share anyway.
  if (in.can_run() && in.operation->has(kInvalidates | kWritesBack) && field(in.bits, 50, 2) < kDevice) {
    in.operation = find_semantics(gpu, "s_nop");
    in.execute = in.operation->execute;
  }
  return in;
}

}  // namespace hsarr::isa
