#pragma once

// What the instructions that address an image by texel have in common with those that sample it.

#include "emulator/isa/ops/image/texel.h"

namespace hsarr::isa {

// x, y, and z or the layer.
using TexelPosition = std::array<i32, 3>;

// Eight scalar registers that describe an image.
struct Image {
  Image(const Instruction& in, const Wave& wave);

  // kNowhere outside the image.
  u64 address_of(const TexelPosition& position) const;

  TexelFormat format;
  u64 base = kNowhere;
  std::array<u32, 3> size = {1, 1, 1};
  u32 pitch = 1;  // In texels.
  u32 first_layer = 0;
  unsigned dimensions = 1;  // Without the layer.
  bool is_array = false;
};

// The fields of an image instruction.
class ImageOperands : public ImageModifiers {
 public:
  ImageOperands(const Instruction& in, const Gang& wave);

  // Whether the instruction's name has this word between its underscores.
  bool is_variant(std::string_view word) const;

  u32 address_word(unsigned index, unsigned lane) const;
  // The `index`th of the values, of 16 or 32 bits, that start at word `first`.
  u32 coordinate(unsigned first, unsigned index, unsigned lane) const;

  TexelRegisters data;

 private:
  const Instruction& in_;
  const Gang& wave_;
};

}  // namespace hsarr::isa
