#pragma once

// gfx942's floats of eight bits. They have no infinities, and the bits of -0 are their one NaN.

#include "emulator/isa/numbers.h"

namespace hsarr::isa {

template <int kFractionBits>
struct Float8 {
  static constexpr u32 kNan = 0x80, kLargest = 0x7f;
  static constexpr int kBias = 1 << (6 - kFractionBits);

  static f32 widen(u32 byte) {
    // Read as a float, these bits are too small only by the difference of the biases.
    const f32 unscaled = from_bits<f32>((byte & 0x80) << 24 | (byte & 0x7f) << (23 - kFractionBits));
    return (byte & 0xff) == kNan ? kInvalid<f32> : unscaled * from_bits<f32>((254 - kBias) << 23);
  }

  // `round` makes an integer of the magnitude, which it gets in units of the result's last place.
  static u32 narrow(f32 value, bool saturates, auto round) {
    if (!std::isfinite(value)) return kNan;
    const int exponent = std::max(std::ilogb(value), 1 - kBias);
    const u32 units = round(std::ldexp(f64{std::abs(value)}, kFractionBits - exponent));
    const u32 magnitude = ((exponent + kBias - 1) << kFractionBits) + units;
    if (magnitude > kLargest && !saturates) return kNan;
    return std::min(magnitude, kLargest) | (value < 0 && magnitude != 0 ? 0x80 : 0);
  }
};

using Fp8 = Float8<3>;
using Bf8 = Float8<2>;

}  // namespace hsarr::isa
