#pragma once

// How each generation adds a few products to a sum, in its matrix and dot instructions. docs/isa.md gives the rules in
// words, and their sources. Doubles hold every value here exactly, so only the last step of a rule rounds. Nothing
// branches, so that loops over columns vectorise.

#include <array>

#include "emulator/isa/decode/semantics.h"

// Loops over terms must be gone before the loop around them can vectorise.
#define HSARR_FOR_EACH_TERM _Pragma("GCC unroll 16")

namespace hsarr::isa {

template <typename T>
struct Term {
  T a, b;
  T power;  // The product of nominal_power of each, by which the hardware aligns it.

  T value() const { return a * b; }
};

template <typename Number, unsigned kCount>
struct Summation {
  using T = Number;
  using Terms = std::array<Term<T>, kCount>;
  static constexpr unsigned kTerms = kCount;

  f64 half_overflow = std::numeric_limits<f64>::infinity();  // What a sum becomes that is too large for its half.
};

// The power of two at or below a magnitude.
inline f64 leading_power(f64 x) { return from_bits<f64>(to_bits(x) & u64{0x7ff} << 52); }
inline f64 larger(f64 a, f64 b) { return a > b ? a : b; }

// What a factor's exponent field stands for. It is finite for any factor, so that infinities and NaNs reach the sum.
inline f64 nominal_power(f64 x, f64 smallest_normal) {
  const f64 power = std::min(larger(leading_power(x), smallest_normal), 0x1p128);
  return x == 0 ? 0 : power;
}

// Terms are cut to a whole number of units, which are powers of two.
constexpr f64 kLeastUnit = 0x1p-700;
inline f64 in_units(f64 x, f64 unit) { return x * from_bits<f64>((u64{2046} << 52) - to_bits(unit)); }
inline f64 floor_to(f64 x, f64 unit) { return std::floor(in_units(x, unit)) * unit; }

// 24 bits below the largest of `kCount` terms that are `kStride` apart.
template <unsigned kCount, unsigned kStride = 1>
f64 unit_of_terms(const Term<f64>* terms) {
  f64 power = kLeastUnit;
  HSARR_FOR_EACH_TERM
  for (unsigned i = 0; i < kCount; ++i) power = larger(power, terms[i * kStride].power);
  return power * 0x1p-24;
}

template <unsigned kCount>
f64 plain_sum(const Term<f64>* terms) {
  f64 sum = terms[0].value();
  HSARR_FOR_EACH_TERM
  for (unsigned i = 1; i < kCount; ++i) sum += terms[i].value();
  return sum;
}

// Which NaN the host passes on depends on its vector width, and CDNA always gives this one.
template <typename T>
T with_one_nan(T x) {
  return std::isnan(x) ? kInvalid<T> : x;
}

// Floats and doubles.
template <typename T>
struct FusedChain : Summation<T, 1> {
  T add(const std::array<Term<T>, 1>& terms, T sum) const {
    return with_one_nan(std::fma(terms[0].a, terms[0].b, sum));
  }
};

// Integers wrap around when they go back to registers, unless they saturate on the way.
struct WrappingSum : Summation<f64, 4> {
  f64 add(const Terms& terms, f64 sum) const { return sum + plain_sum<kTerms>(terms.data()); }
};

template <unsigned kCount>
struct SaturatingSum : Summation<f64, kCount> {
  f64 add(const std::array<Term<f64>, kCount>& terms, f64 sum) const {
    return std::min(larger(sum + plain_sum<kCount>(terms.data()), -0x1p31), 0x1p31 - 1);
  }
};

// CDNA 1 rounds only the whole sum. What each addition loses is carried along.
template <unsigned kCount>
struct ExactSum : Summation<f64, kCount> {
  static f64 loss(f64 a, f64 b) {
    const f64 sum = a + b, from_b = sum - a;
    return (a - (sum - from_b)) + (b - from_b);
  }

  // An inexact sum is made odd, so that it cannot pass for a tie when it is rounded again.
  static f64 odd_sum(f64 a, f64 b) {
    const f64 lost = loss(a, b);
    const u64 bits = to_bits(a + b), toward_zero = bits - ((bits ^ to_bits(lost)) >> 63);
    return lost == 0 ? a + b : from_bits<f64>(toward_zero | 1);
  }

  f64 add(const std::array<Term<f64>, kCount>& terms, f64 sum) const {
    f64 products = terms[0].value(), lost = 0;
    HSARR_FOR_EACH_TERM
    for (unsigned i = 1; i < kCount; ++i) {
      lost += loss(products, terms[i].value());
      products += terms[i].value();
    }
    const f64 rough = products + sum, exact = odd_sum(rough, odd_sum(lost, loss(products, sum)));
    return with_one_nan<f64>(static_cast<f32>(std::isfinite(rough) ? exact : rough));
  }
};

// CDNA 2 multiplies and adds in floats, as a tree, and takes every denormal for zero.
template <unsigned kCount>
struct PairwiseSum : Summation<f32, kCount> {
  template <unsigned kLeaves>
  static f32 tree(const Term<f32>* terms) {
    if constexpr (kLeaves == 1) {
      return flush_denormal(terms[0].value() + 0);
    } else {
      return flush_denormal(tree<kLeaves / 2>(terms) + tree<kLeaves / 2>(terms + kLeaves / 2));
    }
  }

  f32 add(const std::array<Term<f32>, kCount>& terms, f32 sum) const {
    return with_one_nan(flush_denormal(flush_denormal(sum) + tree<kCount>(terms.data())));
  }
};

// CDNA 3 cuts products toward zero, and all else downward. Sixteen products of bytes go in two sets, even and odd.
template <unsigned kCount, bool kMayOverflow = false>
struct Cdna3Sum : Summation<f64, kCount> {
  static constexpr unsigned kSets = kCount == 16 ? 2 : 1;

  static f64 sum_of_set(const Term<f64>* terms) {
    const f64 unit = unit_of_terms<kCount / kSets, kSets>(terms);
    f64 units = 0;
    HSARR_FOR_EACH_TERM
    for (unsigned i = 0; i < kCount; i += kSets) {
      const f64 product = terms[i].value();
      const bool overflows = kMayOverflow && std::abs(product) >= 0x1p128;
      units += std::trunc(in_units(overflows ? product * std::numeric_limits<f64>::infinity() : product, unit));
    }
    return units * unit;
  }

  f64 add(const std::array<Term<f64>, kCount>& terms, f64 sum) const {
    const f64 products_unit = unit_of_terms<kCount>(terms.data());
    f64 products = sum_of_set(terms.data());
    if constexpr (kSets == 2)
      products = floor_to(products, products_unit) + floor_to(sum_of_set(&terms[1]), products_unit);
    const f64 sum_power = larger(leading_power(sum), 0x1p-126), unit = larger(products_unit, sum_power * 0x1p-24);
    const f64 kept = kSets == 2 && sum_power < unit / 2 ? 0 : floor_to(sum, unit);
    const f64 total = floor_to(products, unit * 0x1p-8) + kept + 0;
    const f64 cut = floor_to(total, larger(leading_power(total), 0x1p-126) * 0x1p-31);
    return with_one_nan<f64>(static_cast<f32>(std::isfinite(products + sum) ? cut : products + sum));
  }
};

// What RDNA 3 and 4 have in common. They round to the type of the result after every step.
template <unsigned kCount, Element kSum>
struct RdnaSum : Summation<f64, kCount> {
  static constexpr f64 kLeastSumPower = kSum == Element::f16 ? 0x1p-14 : 0x1p-126;
  static constexpr f64 kFactorNan = from_bits<f64>(u64{0xfff} << 52 | u64{kSum == Element::f16    ? 0x47a000
                                                                          : kSum == Element::bf16 ? 0x7d0000
                                                                                                  : 0x400a3d}
                                                                          << 29);

  // 26 bits below the sum.
  static f64 unit_for(const Term<f64>* terms, f64 sum) {
    return larger(unit_of_terms<kCount>(terms),
                  larger(leading_power(sum), kSum == Element::f16 ? kLeastSumPower : 0) * 0x1p-26);
  }

  // A result of zero is positive.
  f64 rounded(f64 total) const {
    if constexpr (kSum == Element::f16) {
      const f64 large = larger(leading_power(total), kLeastSumPower) * 0x1.8p42, half = (total + large) - large;
      return std::abs(half) > 65504 ? std::copysign(this->half_overflow, half) : half;
    } else {
      return from_bits<f32>(to_bits(static_cast<f32>(total) + 0) & (kSum == Element::bf16 ? 0xffff0000 : ~0U));
    }
  }

  static f64 or_special(f64 finite, const Term<f64>* terms, f64 sum, f64 invalid) {
    const f64 products = plain_sum<kCount>(terms), plain = products + sum;
    f64 nan = std::isnan(sum) && !std::isnan(products) ? sum : invalid;
    HSARR_FOR_EACH_TERM
    for (unsigned i = 0; i < kCount; ++i) nan = std::isunordered(terms[i].a, terms[i].b) ? kFactorNan : nan;
    return std::isnan(plain) ? nan : std::isinf(plain) ? plain : finite;
  }
};

// RDNA 3 cuts magnitudes. A product against the sign of the sum is complemented and not negated, so it counts one unit
// more, even if it is zero. Denormal floats are zero.
template <Element kSum>
struct Rdna3Sum : RdnaSum<2, kSum> {
  f64 add(const std::array<Term<f64>, 2>& terms, f64 given) const {
    const f64 sum = flush_denormal(given, 0x1p-126), unit = this->unit_for(terms.data(), sum);
    const auto units_of = [&](f64 x) {
      const f64 is_against = from_bits<f64>(((to_bits(x) ^ to_bits(sum)) & u64{1} << 63) | to_bits(1.0)) < 0 ? 1 : 0;
      return std::copysign(std::floor(in_units(std::abs(x), unit)) + is_against, x);
    };
    const f64 units = units_of(sum) + units_of(terms[0].value()) + units_of(terms[1].value());
    const f64 total = kSum == Element::f16 ? units * unit : flush_denormal(static_cast<f32>(units) * unit, 0x1p-126);
    return this->or_special(this->rounded(total), terms.data(), given, kInvalid<f64>);
  }
};

// RDNA 4 cuts downward: within each set of products first, which is two halves or four bytes, and then all together.
template <unsigned kCount, unsigned kSet, Element kSum>
struct Rdna4Sum : RdnaSum<kCount, kSum> {
  f64 add(const std::array<Term<f64>, kCount>& terms, f64 sum) const {
    const f64 unit = larger(this->unit_for(terms.data(), sum), this->kLeastSumPower * 0x1p-26);
    f64 total = std::abs(sum) < unit && unit > this->kLeastSumPower ? 0 : floor_to(sum, unit);
    HSARR_FOR_EACH_TERM
    for (unsigned first = 0; first < kCount; first += kSet) {
      const f64 own_unit = unit_of_terms<kSet>(&terms[first]);
      f64 set = 0;
      HSARR_FOR_EACH_TERM
      for (unsigned i = first; i < first + kSet; ++i) set += floor_to(terms[i].value(), own_unit);
      total += floor_to(set, unit);
    }
    return this->or_special(this->rounded(total), terms.data(), sum, kSet == 4 ? this->kFactorNan : kInvalid<f64>);
  }
};

}  // namespace hsarr::isa
