#pragma once

// The GPU's number formats, under the names that its mnemonics use. Branch-free, so that loops over lanes vectorise.

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace hsarr::isa {

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using i8 = int8_t;
using i16 = int16_t;
using i32 = int32_t;
using i64 = int64_t;
using f32 = float;
using f64 = double;

template <typename T>
constexpr unsigned kBitsIn = 8 * sizeof(T);

template <typename T>
using BitsOf = std::conditional_t<sizeof(T) == 8, u64,
                                  std::conditional_t<sizeof(T) == 4, u32, std::conditional_t<sizeof(T) == 2, u16, u8>>>;

template <typename T>
constexpr BitsOf<T> to_bits(T value) {
  return __builtin_bit_cast(BitsOf<T>, value);
}

template <typename T>
constexpr T from_bits(BitsOf<T> bits) {
  return __builtin_bit_cast(T, bits);
}

constexpr u64 low_bits(unsigned count) { return count < 64 ? (u64{1} << count) - 1 : ~u64{0}; }
constexpr u32 field(u64 bits, unsigned first, unsigned count = 1) { return bits >> first & low_bits(count); }
constexpr i32 signed_field(u64 bits, unsigned first, unsigned count) {
  return static_cast<i32>(field(bits, first, count) << (32 - count)) >> (32 - count);
}

// `unit` is a power of two.
constexpr u64 align_up(u64 value, u64 unit) { return (value + unit - 1) & -unit; }

template <std::integral T, typename Wide>
constexpr T saturate(Wide value) {
  return std::clamp<Wide>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

template <std::floating_point T>
constexpr BitsOf<T> kQuietBit = BitsOf<T>{1} << (std::numeric_limits<T>::digits - 2);

// What an invalid operation gives, on the GPU as on x86.
template <std::floating_point T>
constexpr T kInvalid = -std::numeric_limits<T>::quiet_NaN();

template <std::floating_point T>
constexpr T quiet(T nan) {
  return from_bits<T>(to_bits(nan) | kQuietBit<T>);
}

// The GPU passes on the first NaN among its operands. Which one the host passes on depends on how the compiler ordered
// them, so `result` is corrected here. The last operand can be left out.
template <std::floating_point T, std::same_as<T>... Rest>
T first_nan_or(T result, T first, Rest... rest) {
  ((first = std::isnan(first) ? first : rest), ...);
  return std::isnan(first) ? quiet(first) : result;
}

template <std::floating_point T>
T flush_denormal(T value, T smallest_normal = std::numeric_limits<T>::min()) {
  return std::abs(value) < smallest_normal ? std::copysign(T{0}, value) : value;
}

constexpr f32 kSmallestNormalHalf = 0x1p-14F;

inline f32 from_half(u32 half) {
  const u32 magnitude = (half & 0x7fff) << 13;
  const u32 finite = to_bits(from_bits<f32>(magnitude) * 0x1p112F);
  return from_bits<f32>((half & 0x8000) << 16 | (magnitude >= 0x0f800000 ? magnitude | 0x7f800000 : finite));
}

// Rounds as the host's rounding mode says: adding a large power of two pushes out the bits that a half lacks.
inline u32 to_half(f32 value) {
  const u32 sign = to_bits(value) & 0x80000000;
  const u32 exponent = std::min(std::max(to_bits(value) & 0x7f800000, to_bits(kSmallestNormalHalf)), to_bits(0x1p16F));
  const f32 large = from_bits<f32>(sign | (exponent + (13 << 23)));
  const f32 rounded = ((value + large) - large) * 0x1p112F * 0x1p-112F;  // Overflows where a half does.
  const u32 magnitude = to_bits(rounded * 0x1p-112F) >> 13 & 0x7fff;
  return sign >> 16 | magnitude;
}

inline f32 from_bfloat(u32 bfloat) { return from_bits<f32>(bfloat << 16); }

inline u32 to_bfloat(f32 value) {
  const u32 bits = to_bits(value);
  return (std::isnan(value) ? to_bits(quiet(value)) : bits + 0x7fff + field(bits, 16)) >> 16;
}

}  // namespace hsarr::isa
