#pragma once

// Floats of any width up to 32 bits, for the operations that convert between many of them.

#include "emulator/isa/numbers.h"

namespace hsarr::isa {

struct FloatFormat {
  enum class Specials : u8 {
    none,                // Every value is finite.
    nan_for_minus_zero,  // And no infinities.
    nan,                 // The largest magnitude. No infinities.
    ieee,
  };

  unsigned bits, fraction_bits;
  int bias;
  Specials specials;

  constexpr u32 sign() const { return 1U << (bits - 1); }
  constexpr f32 smallest_normal() const { return from_bits<f32>((128 - bias) << 23); }
  constexpr u32 largest() const {
    return sign() - 1 - (specials == Specials::ieee ? 1U << fraction_bits : specials == Specials::nan ? 1 : 0);
  }

  f32 widen(u32 value) const {
    const u32 magnitude = value & (sign() - 1), is_negative = field(value, bits - 1);
    // Read as a float, these bits are too small only by the difference of the biases.
    const u32 unscaled = is_negative << 31 | magnitude << (23 - fraction_bits);
    if (specials == Specials::nan_for_minus_zero && is_negative && magnitude == 0) return kInvalid<f32>;
    if (magnitude <= largest()) return from_bits<f32>(unscaled) * from_bits<f32>((254 - bias) << 23);
    const bool is_infinite = specials == Specials::ieee && magnitude == largest() + 1;
    return is_infinite || bits > 8 ? from_bits<f32>(unscaled | 0x7f800000) : kInvalid<f32>;
  }

  // `round` makes an integer of the magnitude, which it gets in units of the result's last place.
  u32 narrow(f64 value, bool saturates, auto round) const {
    const bool has_minus_zero = specials != Specials::nan_for_minus_zero;
    const u32 sign_bit = std::signbit(value) ? sign() : 0;
    const u32 beyond = specials == Specials::none ? largest() : largest() + 1;
    if (std::isnan(value))
      return specials == Specials::ieee ? sign() | beyond | 1U << (fraction_bits - 1) : sign() | beyond;
    if (std::isinf(value)) return sign_bit | beyond;
    const int exponent = std::max(std::ilogb(value), 1 - bias);
    const u64 units = round(std::ldexp(std::abs(value), static_cast<int>(fraction_bits) - exponent));
    const u64 magnitude = (u64{static_cast<u32>(exponent + bias - 1)} << fraction_bits) + units;
    if (magnitude > largest()) return sign_bit | (saturates ? largest() : beyond);
    return magnitude != 0 || has_minus_zero ? sign_bit | magnitude : 0;
  }

  u32 narrow_to_nearest(f64 value, bool saturates) const {
    return narrow(value, saturates, [](f64 units) { return std::nearbyint(units); });
  }
  u32 narrow_by_chance(f64 value, bool saturates, u32 random) const {
    return narrow(value, saturates, [&](f64 units) { return std::floor(units + random * 0x1p-32); });
  }
};

constexpr FloatFormat kFp4{4, 1, 1, FloatFormat::Specials::none};
constexpr FloatFormat kFp6{6, 3, 1, FloatFormat::Specials::none};
constexpr FloatFormat kBf6{6, 2, 3, FloatFormat::Specials::none};
// The Open Compute Project's, and gfx942's own.
constexpr FloatFormat kFp8{8, 3, 7, FloatFormat::Specials::nan};
constexpr FloatFormat kBf8{8, 2, 15, FloatFormat::Specials::ieee};
constexpr FloatFormat kCdna3Fp8{8, 3, 8, FloatFormat::Specials::nan_for_minus_zero};
constexpr FloatFormat kCdna3Bf8{8, 2, 16, FloatFormat::Specials::nan_for_minus_zero};
constexpr FloatFormat kHalf{16, 10, 15, FloatFormat::Specials::ieee};
constexpr FloatFormat kBfloat{16, 7, 127, FloatFormat::Specials::ieee};
constexpr FloatFormat kFloat{32, 23, 127, FloatFormat::Specials::ieee};

// The power of two that a scale of eight bits stands for.
inline f64 scale_of(u32 exponent) {
  return exponent == 0xff ? kInvalid<f64> : from_bits<f64>(u64{exponent + 1023 - 127} << 52);
}

}  // namespace hsarr::isa
