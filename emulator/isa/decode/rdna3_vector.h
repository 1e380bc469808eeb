#pragma once

// What gfx11 and gfx12 encode alike: all but the memory instructions.

#include "emulator/isa/decode/decoder.h"

namespace hsarr::isa {

class Rdna3VectorDecoder : public Decoder {
 public:
  Rdna3VectorDecoder(Processor gpu, const InstructionWords& words, u64 pc, const Identity& identity)
      : Decoder(gpu,
                {.swaps_m0_and_null = true,
                 .has_long_literals = true,
                 .keeps_other_half = true,
                 .compares_only_to_exec = true,
                 .has_dpp_within_rows = true},
                words, pc, identity) {}

 protected:
  ~Rdna3VectorDecoder() = default;

 private:
  void short_vector() override {
    short_operands();
    if (!operation_.has(kPacked)) half_registers();
  }

  unsigned first_long_source() override { return dpp(bits(32, 9), words_[2]); }

  // In the short formats, the top bit of a 16-bit operand's register number picks the high half.
  void half_registers() {
    const auto split = [](Operand& operand) {
      if (!operand.is_vector() || !is_16_bit(operand.type)) return;
      operand.first_bit = 16 * field(operand.index, 7);
      operand.index &= 0x7f;
    };
    split(in_.result);
    std::ranges::for_each(in_.sources, split);
  }
};

}  // namespace hsarr::isa
