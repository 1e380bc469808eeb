#pragma once

// Functions that scalar, vector and atomic operations have in common.

#include "emulator/isa/ops/signature.h"

namespace hsarr::isa {

template <typename T>
T identity(T a) {
  return a;
}

template <typename T, typename Operator>
auto apply(T a, T b) -> std::conditional_t<std::is_same_v<decltype(Operator{}(a, b)), bool>, bool, T> {
  return Operator{}(a, b);
}

// clang-format off
template <typename T> constexpr auto kAnd = apply<T, std::bit_and<>>;
template <typename T> constexpr auto kOr = apply<T, std::bit_or<>>;
template <typename T> constexpr auto kXor = apply<T, std::bit_xor<>>;
// clang-format on

// The operands in the other order, as in the operations with "rev" in their names.
template <auto Function, typename T>
auto reversed(T a, T b) {
  return Function(b, a);
}

template <typename T>
T shift_left(T value, u32 count) {
  return static_cast<T>(to_bits(value) << (count % kBitsIn<T>));
}

template <typename T>
T shift_right(T value, u32 count) {
  return value >> (count % kBitsIn<T>);
}

// The top bits tell the carry. Hosts compare unsigned vectors slowly.
inline Flagged<u32> add_with_carry(u32 a, u32 b, bool carry) {
  const u32 sum = a + b + (carry ? 1 : 0);
  return {sum, static_cast<i32>((a & b) | ((a | b) & ~sum)) < 0};
}

inline Flagged<u32> subtract_with_borrow(u32 a, u32 b, bool borrow) {
  const u32 difference = a - b - (borrow ? 1 : 0);
  return {difference, static_cast<i32>((~a & b) | ((~a | b) & difference)) < 0};
}

inline Flagged<u32> add_giving_carry(u32 a, u32 b) { return add_with_carry(a, b, false); }
inline Flagged<u32> subtract_giving_borrow(u32 a, u32 b) { return subtract_with_borrow(a, b, false); }

template <typename T>
T multiply_high(T a, T b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, i64, u64>;
  return static_cast<T>(Wide{a} * b >> 32);
}

template <typename T>
T bit_field(T value, u32 first, u32 count) {
  const u32 rest = (kBitsIn<T> - count) % kBitsIn<T>;
  return count == 0 ? 0 : shift_left<T>(shift_right(value, first), rest) >> rest;
}

template <typename T>
T bit_mask(u32 count, u32 first) {
  return shift_left<T>(shift_left<T>(1, count) - 1, first);
}

template <typename T>
T reverse_bits(T value) {
  u64 bits = __builtin_bswap64(value) >> (64 - kBitsIn<T>);
  bits = (bits & 0x0f0f0f0f0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f0f0f0f0f);
  bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
  return (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
}

// A shift register with feedback.
inline u32 next_random(u32 bits) { return bits << 1 ^ (bits >> 31) * 197; }

// These three give -1 if there is no such bit.
template <typename T>
i32 lowest_one(T value) {
  return value == 0 ? -1 : std::countr_zero(value);
}

template <typename T>
i32 zeros_before_one(T value) {
  return value == 0 ? -1 : std::countl_zero(value);
}

template <typename T>
i32 bits_like_sign(T value) {
  return zeros_before_one(to_bits<T>(value < 0 ? ~value : value));
}

template <std::floating_point T>
bool is_signalling(T value) {
  return std::isnan(value) && (to_bits(value) & kQuietBit<T>) == 0;
}

// Of floats, -0 is less than +0, a quiet NaN is ignored and a signalling one wins.
template <typename T, bool kIsMaximum>
T extreme(T a, T b) {
  T result = (kIsMaximum ? a > b : a < b) ? a : b;
  if constexpr (std::floating_point<T>) {
    result = a == b ? from_bits<T>(kIsMaximum ? to_bits(a) & to_bits(b) : to_bits(a) | to_bits(b)) : result;
    result = std::isnan(b) && !std::isnan(a) ? a : result;
    result = is_signalling(b) ? quiet(b) : result;
    result = is_signalling(a) ? quiet(a) : result;
  }
  return result;
}

template <typename T>
constexpr auto kMin = extreme<T, false>;
template <typename T>
constexpr auto kMax = extreme<T, true>;

// IEEE 754-2019's minimumNumber and maximumNumber ignore a NaN of either kind.
template <std::floating_point T, bool kIsMaximum>
T extreme_number(T a, T b) {
  return extreme<T, kIsMaximum>(std::isnan(a) && !std::isnan(b) ? b : a, std::isnan(b) ? a : b);
}

// Its minimum and maximum pass any on, a signalling one first.
template <std::floating_point T, bool kIsMaximum>
T extreme_or_nan(T a, T b) {
  const T result = extreme<T, kIsMaximum>(a, b);
  return is_signalling(a) || is_signalling(b) ? result : first_nan_or(result, a, b);
}

template <typename T, auto First, auto Second = First>
T chained(T a, T b, T c) {
  return Second(First(a, b), c);
}

template <typename T, auto Min = kMin<T>>
T median(T a, T b, T c) {
  if constexpr (std::floating_point<T>) {
    if (std::isnan(a) || std::isnan(b) || std::isnan(c)) return chained<T, Min>(a, b, c);
  }
  return kMax<T>(kMin<T>(a, b), kMin<T>(kMax<T>(a, b), c));
}

template <std::floating_point T>
T add_floats(T a, T b) {
  return first_nan_or(a + b, a);
}

template <std::floating_point T>
T multiply_floats(T a, T b) {
  return first_nan_or(a * b, a);
}

inline u16 half_toward_zero(f32 value) {
  const u32 nearest = to_half(value);
  return nearest - u32{std::abs(from_half(nearest)) > std::abs(value)};
}

// Truncates and saturates. A NaN gives zero.
template <std::integral To, std::floating_point From>
To to_integer(From value) {
  using Limits = std::numeric_limits<To>;
  constexpr From kEnd = From{u64{1} << Limits::digits};
  const bool fits = value > From{Limits::min()} && value < kEnd;
  const To outside = value >= kEnd ? Limits::max() : value < 0 ? Limits::min() : 0;
  return static_cast<To>(fits ? value : 0) | outside * !fits;
}

}  // namespace hsarr::isa
