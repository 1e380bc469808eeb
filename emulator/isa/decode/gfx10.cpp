// The encodings of RDNA 2.

#include "emulator/isa/decode/families.h"

namespace hsarr::isa {
namespace {

class Gfx10Decoder final : public Decoder {
 public:
  Gfx10Decoder(Processor gpu, const InstructionWords& words, u64 pc, const Identity& identity)
      : Decoder(gpu,
                {.has_lds_direct = true,
                 .has_long_literals = true,
                 .keeps_other_half = true,
                 .compares_only_to_exec = true,
                 .has_dpp_within_rows = true},
                words, pc, identity) {}

 private:
  void scalar_memory() override {
    scalar_memory_operands(bits(16));
    in_.immediate = signed_field(in_.bits, 32, 21);
    in_.sources[2] = source(bits(57, 7), Type::u32);
  }

  void lds() override { lds_operands(bits(17)); }

  void flat() override {
    const auto segment = static_cast<Segment>(bits(14, 2));
    flat_operands(segment, 12);
    in_.returns = in_.coherent = bits(16);
    in_.to_lds = bits(13);
    if (segment == Segment::scratch && (in_.base || bits(48, 7) == kNoBase)) in_.sources[0] = {};
  }

  void buffer() override {
    buffer_operands();
    in_.has_offset = bits(12);
    in_.has_index = bits(13);
    in_.to_lds = in_.format == Format::mubuf && bits(16);
  }

  void image() override {
    in_.size += 4 * bits(1, 2);  // Addresses in registers that are not consecutive.
    image_operands(bits(13), bits(53, 5), bits(15, 3) != 0);
    in_.image = {static_cast<u8>(bits(8, 4)), bits(63) != 0, bits(62) != 0, bits(12) != 0, bits(5) != 0};
  }

  void short_vector() override { short_operands_or_sdwa(); }
};

}  // namespace

Instruction decode_gfx10(Processor gpu, const InstructionWords& words, u64 pc, const Identity& identity) {
  return Gfx10Decoder(gpu, words, pc, identity).decode();
}

}  // namespace hsarr::isa
