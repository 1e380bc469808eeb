// The encodings of RDNA 3.

#include "emulator/isa/decode/families.h"
#include "emulator/isa/decode/rdna3_vector.h"

namespace hsarr::isa {
namespace {

class Gfx11Decoder final : public Rdna3VectorDecoder {
 public:
  using Rdna3VectorDecoder::Rdna3VectorDecoder;

  Instruction decode_dual(bool second) {
    const unsigned first_result = bits(56, 8);
    const unsigned result = second ? bits(49, 7) << 1 | (~first_result & 1) : first_result;
    const unsigned start = second ? 32 : 0;
    vector_operands(result, {bits(start, 9), kFirstVectorCode + bits(start + 9, 8), 0});
    finish_vector();
    return finish();
  }

 private:
  void scalar_memory() override {
    scalar_memory_operands(bits(14));
    in_.immediate = signed_field(in_.bits, 32, 21);
    in_.sources[2] = source(bits(57, 7), Type::u32);
  }

  void lds() override { lds_operands(bits(17)); }

  void flat() override {
    const auto segment = static_cast<Segment>(bits(16, 2));
    flat_operands(segment, 13);
    in_.returns = bits(14);
    in_.coherent = in_.returns || bits(13);
    if (segment == Segment::scratch && !bits(55)) in_.sources[0] = {};
  }

  void buffer() override {
    buffer_operands();
    in_.has_offset = bits(54);
    in_.has_index = bits(55);
    in_.to_lds = is_named_for_lds();
  }

  void image() override {
    in_.size += 4 * bits(0);  // Addresses in registers that are not consecutive.
    image_operands(bits(14), bits(58, 5), bits(15) || bits(53, 2) != 0);
    in_.image = {static_cast<u8>(bits(8, 4)), bits(17) != 0, bits(16) != 0, bits(7) != 0, bits(4) != 0};
  }
};

}  // namespace

Instruction decode_gfx11(Processor gpu, const InstructionWords& words, u64 pc, const Identity& identity) {
  return Gfx11Decoder(gpu, words, pc, identity).decode();
}

Instruction decode_gfx11_dual(Processor gpu, const InstructionWords& words, u64 pc, bool is_second) {
  const unsigned opcode = is_second ? field(words[0], 17, 5) : field(words[0], 22, 4);
  return Gfx11Decoder(gpu, words, pc, identify(gpu, (words[0] & 0xfc000000) | opcode << 17)).decode_dual(is_second);
}

}  // namespace hsarr::isa
