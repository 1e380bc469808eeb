#pragma once

// The formats of image pixels and of the elements of format buffers.

#include "emulator/isa/ops/memory/transfer.h"

namespace hsarr::isa {

// Red, green, blue and alpha as registers hold them: integers if the format is, else floats.
using Texel = std::array<u32, 4>;

// Throws a Fault for a part of an instruction or descriptor that the emulator lacks.
void implemented_if(bool condition);

class TexelFormat {
 public:
  // Numbered as on gfx9.
  enum Number : u8 { kUnorm, kSnorm, kUscaled, kSscaled, kUint, kSint, kFloat = 7, kSrgb = 9 };
  static constexpr u32 kInOrder = 07654;

  // gfx9 has a code for the channels' widths and one for their kind of number. RDNA has one for both.
  // `selectors` has three bits for each colour: 0 and 1 stand for themselves, 4 to 7 for the channels in memory.
  TexelFormat(unsigned layout, unsigned number, u32 selectors);
  static TexelFormat of_rdna(Processor gpu, unsigned code, u32 selectors);
  // A texel's bytes as they are: one short integer, or as many words as they fill.
  static TexelFormat raw(unsigned bytes, Number number = kUint);

  u8 bytes() const { return bytes_; }
  bool is_integer() const { return number_ == kUint || number_ == kSint; }
  u32 one() const { return is_integer() ? 1 : to_bits(1.0F); }

  // A lane's bytes are in as many rows as they need, as `load` and `store` have them.
  Texel unpack(const u32* lane) const;
  void pack(const Texel& texel, u32* lane) const;

  u16 to_16_bits(u32 colour) const;
  u32 from_16_bits(u16 colour) const;

 private:
  u32 widen(u32 channel, unsigned width, bool is_alpha) const;
  u32 narrow(u32 colour, unsigned width, bool is_alpha) const;

  std::array<u8, 4> widths_{};  // From the lowest bits up.
  Number number_;
  u32 selectors_;
  u8 bytes_ = 0;
};

// Where an instruction keeps the colours that it moves: one after the other, in whole or half registers.
struct TexelRegisters {
  u16 first;
  unsigned colours;  // A bit for each.
  bool are_halves = false;
  unsigned first_half = 0;

  Texel read(const Gang& gang, unsigned lane, const TexelFormat& format) const;
  void write(const Gang& gang, unsigned lane, const TexelFormat& format, const Texel& texel) const;
};

// An address of kNowhere reads as a texel of zero bits.
void load_texels(const Instruction& in, const Gang& wave, const Addresses& addresses, const TexelFormat& format,
                 const TexelRegisters& registers);
void store_texels(const Instruction& in, const Gang& wave, const Addresses& addresses, const TexelFormat& format,
                  const TexelRegisters& registers);

// Descriptors are scalar, so the waves of a gang may differ in them.
template <auto Execute>
void wave_by_wave(const Instruction& in, Gang& gang) {
  for (unsigned index = 0; index < gang.waves.size(); ++index) {
    if (gang.waves[index].mask(kExec) != 0) Execute(in, gang.only_wave(index));
  }
}

}  // namespace hsarr::isa
