// Vector floating-point arithmetic.

#include <numbers>

#include "emulator/isa/ops/arithmetic.h"
#include "emulator/isa/ops/vector/vector_alu.h"

namespace hsarr::isa {
namespace {

// The first 1201 bits of 2 / pi.
constexpr std::array<u64, 19> kTwoOverPi = {
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41, 0x3991d639835339f4,
    0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000};

template <typename T>
constexpr T kInfinity = std::numeric_limits<T>::infinity();

template <typename T>
int biased_exponent(T value) {
  return static_cast<int>(to_bits(std::abs(value)) >> (std::numeric_limits<T>::digits - 1));
}

// clang-format off

template <typename T> T round_down(T a) { return first_nan_or(std::floor(a), a); }
template <typename T> T round_up(T a) { return first_nan_or(std::ceil(a), a); }
template <typename T> T round_to_zero(T a) { return first_nan_or(std::trunc(a), a); }
template <typename T> T reciprocal(T a) { return 1 / a; }
template <typename T> T square_root(T a) { return std::sqrt(a); }
template <typename T> T times_power_of_two(T a, i32 exponent) { return std::ldexp(a, exponent); }
// clang-format on

// The host is shown no NaN but the first, which is cheaper than correcting its result.
template <typename T>
T fused(T a, T b, T c) {
  return std::fma(a, std::isnan(a) ? 0 : b, std::isunordered(a, b) ? 0 : c);
}

f32 subtract_floats(f32 a, f32 b) { return first_nan_or(a - b, a); }

// In any rounding mode.
template <typename T>
T round_to_even(T a) {
  const T whole = std::trunc(a), rest = std::abs(a - whole), half = whole / 2;
  const T if_tied = std::trunc(half) != half ? 1 : 0;
  return first_nan_or(whole + std::copysign(rest == T{0.5} ? if_tied : rest > T{0.5} ? T{1} : T{0}, a), a);
}

f32 unfused(f32 a, f32 b, f32 c) { return add_floats(flush_denormal(multiply_floats(a, b)), c); }

f32 unfused_halves(f32 a, f32 b, f32 c) {
  return add_floats(flush_denormal(from_half(to_half(multiply_floats(a, b))), kSmallestNormalHalf), c);
}

// The result will be rounded again, to a half. An inexact one is made odd, so that it cannot pass for a tie.
f32 fused_halves(f32 a, f32 b, f32 c) {
  const f32 product = a * b;  // Exact.
  const f32 sum = product + c;
  const f32 error = std::abs(product) > std::abs(c) ? c - (sum - product) : product - (sum - c);
  const bool is_exact = error == 0 || !std::isfinite(sum);
  const u32 toward_zero = to_bits(sum) - u32{(error < 0) != (sum < 0)};
  return first_nan_or(is_exact ? sum : from_bits<f32>(toward_zero | 1), a, b, c);
}

// Direct3D 9's rule: zero times anything is zero.
f32 legacy_multiply(f32 a, f32 b) { return a == 0 || b == 0 ? 0 : multiply_floats(a, b); }
f32 legacy_fused(f32 a, f32 b, f32 c) { return a == 0 || b == 0 ? 0 + c : fused(a, b, c); }
f32 legacy_unfused(f32 a, f32 b, f32 c) { return add_floats(flush_denormal(legacy_multiply(a, b)), c); }

f32 multiply_for_lighting(f32 a, f32 b, f32 c) {
  constexpr f32 kLowest = std::numeric_limits<f32>::lowest();
  return b > kLowest && c > 0 ? legacy_multiply(a, b) : kLowest;
}

template <typename T, int kDigits = std::numeric_limits<T>::digits>
T fraction(T a) {
  constexpr T kBelowOne = 1 - T{1} / (u64{1} << kDigits);
  const T result = a - round_down(a);
  return first_nan_or(result > kBelowOne ? kBelowOne : result, a);
}

template <typename T>
T mantissa_of(T a) {
  int exponent = 0;
  return std::frexp(a, &exponent);
}

template <typename T>
i32 exponent_of(T a) {
  return std::isfinite(a) && a != 0 ? std::ilogb(a) + 1 : 0;
}

template <typename T>
T reciprocal_square_root(T a) {
  using Wider = std::conditional_t<sizeof(T) == 4, f64, long double>;
  return static_cast<T>(1 / std::sqrt(Wider{a}));
}

f32 power_of_two(f32 a) { return static_cast<f32>(std::exp2(f64{a})); }
f32 logarithm(f32 a) { return a < 0 ? kInvalid<f32> : static_cast<f32>(std::log2(f64{a})); }

// Angles are in turns. Folding them into a quarter turn first makes the zeros exact.
f32 sine(f32 turns) {
  if (!std::isfinite(turns) || turns == 0) return turns * 0;
  const f64 angle = turns - std::round(f64{turns});
  const f64 folded = std::abs(angle) > 0.25 ? std::copysign(0.5, angle) - angle : angle;
  return static_cast<f32>(std::sin(2 * std::numbers::pi * folded));
}

f32 cosine(f32 turns) {
  if (!std::isfinite(turns)) return turns * 0;
  return static_cast<f32>(std::sin(2 * std::numbers::pi * (0.25 - std::abs(turns - std::round(f64{turns})))));
}

// 53 bits of 2 / pi, from where they matter for reducing `angle`.
f64 two_over_pi_segment(f64 angle, u32 segment) {
  const int exponent = biased_exponent(angle);
  const int first = 53 * static_cast<int>(segment % 32) + std::max(exponent - 1077, 0);
  const auto word = [](size_t index) { return index < kTwoOverPi.size() ? kTwoOverPi[index] : 0; };
  const u64 bits = word(first / 64) << (first % 64) | word(first / 64 + 1) >> 1 >> (63 - first % 64);
  return std::ldexp(static_cast<f64>(bits >> 11), -53 - first + (exponent >= 1968 ? 128 : 0));
}

// Division is v_div_scale on both operands, Newton-Raphson steps, v_div_fmas and v_div_fixup. Scaling keeps the steps
// clear of denormals and overflow; the flag says that it changed the quotient, which v_div_fmas must then undo.
template <typename T>
constexpr T kDivisionScale = sizeof(T) == 4 ? 0x1p64 : 0x1p128;

// The hardware goes by the exponents alone, and not by the quotient as the manuals have it.
template <typename T>
Flagged<T> scale_for_division(T value, T denominator, T numerator) {
  using Limits = std::numeric_limits<T>;
  constexpr T kUp = kDivisionScale<T>;
  constexpr int kFarApart = Limits::max_exponent * 3 / 4, kHuge = 2 * Limits::max_exponent - 3;
  const int above = biased_exponent(numerator), below = biased_exponent(denominator);
  const bool is_denominator = to_bits(value) == to_bits(denominator);
  const bool grows_far = above - below >= kFarApart, shrinks_far = below - above >= kFarApart, is_huge = below >= kHuge;
  // As powers of kUp, and with no branch, so that it vectorises.
  const int common = is_huge ? -1 : int{above <= Limits::digits};
  const int of_denominator = (int{grows_far} | int{below == 0}) != 0 ? 1 : shrinks_far ? -int{is_huge} : common;
  const int of_numerator = of_denominator + int{shrinks_far} - int{grows_far};
  const int power = is_denominator ? of_denominator : of_numerator;
  const T result = value * from_bits<T>(to_bits(T{1}) + power * (to_bits(kUp) - to_bits(T{1})));
  return {(int{numerator == 0} | int{denominator == 0}) != 0 ? kInvalid<T> : result, of_denominator != of_numerator};
}

template <typename T>
T fused_and_unscaled(T a, T b, T quotient, bool was_scaled) {
  using Wider = std::conditional_t<sizeof(T) == 4, f64, __float128>;
  const T sum = fused(a, b, quotient);
  if (!was_scaled) return sum;
  if (std::abs(quotient) >= 2) return sum * kDivisionScale<T>;
  if (std::abs(sum) > std::numeric_limits<T>::min() * kDivisionScale<T>) return sum / kDivisionScale<T>;
  // The result is denormal, and must be rounded only as that.
  return first_nan_or(static_cast<T>((Wider{a} * b + quotient) / kDivisionScale<T>), a, b, quotient);
}

template <typename T>
T fix_quotient(T quotient, T denominator, T numerator) {
  using Limits = std::numeric_limits<T>;
  const bool is_special =
      !std::isfinite(denominator) || !std::isfinite(numerator) || denominator == 0 || numerator == 0;
  if (is_special) return first_nan_or(numerator / denominator, numerator);
  const int exponent = biased_exponent(numerator) - biased_exponent(denominator);
  T magnitude = std::isfinite(quotient) ? std::abs(quotient) : kInfinity<T>;
  if (exponent < Limits::min_exponent - Limits::digits - 1) magnitude = 0;
  return std::signbit(denominator) != std::signbit(numerator) ? -magnitude : magnitude;
}

struct CubePoint {
  f32 face, s, t, major_axis;
};

template <f32 CubePoint::* kPart>
f32 on_cube(f32 x, f32 y, f32 z) {
  CubePoint point = x < 0 ? CubePoint{1, z, -y, 2 * x} : CubePoint{0, -z, -y, 2 * x};
  if (std::abs(y) >= std::abs(x)) point = y < 0 ? CubePoint{3, x, -z, 2 * y} : CubePoint{2, x, z, 2 * y};
  if (std::abs(z) >= std::abs(x) && std::abs(z) >= std::abs(y)) {
    point = z < 0 ? CubePoint{5, -x, -y, 2 * z} : CubePoint{4, x, -y, 2 * z};
  }
  return point.*kPart;
}

// Adds the f32 operation, and the f16 one that has the same function.
void add_f32_f16(SemanticsTable& table, std::string_view names, const Semantics& operation, u32 f32_traits = 0) {
  table.add(names, "f32", operation.with(f32_traits));
  table.add(names, "f16", on_halves(operation));
}

// The operations that exist for every float type.
template <typename T>
void add_common_floats(SemanticsTable& table) {
  const auto add = [&](std::string_view names, const Semantics& operation, u32 f32_traits = 0) {
    if (sizeof(T) == 8) return table.add(names, "f64", operation);
    add_f32_f16(table, names, operation, f32_traits);
  };
  add("v_add_*", hot<add_floats<T>>());
  add("v_mul_*", hot<multiply_floats<T>>());
  add("v_min_*", hot<kMin<T>>());
  add("v_max_*", hot<kMax<T>>());
  add("v_min_num_*", hot<extreme_number<T, false>>());
  add("v_max_num_*", hot<extreme_number<T, true>>());
  add("v_minimum_*", vector<extreme_or_nan<T, false>>());
  add("v_maximum_*", vector<extreme_or_nan<T, true>>());
  add("v_floor_*", hot<round_down<T>>());
  add("v_ceil_*", vector<round_up<T>>());
  add("v_trunc_*", hot<round_to_zero<T>>());
  add("v_rndne_*", hot<round_to_even<T>>());
  add("v_frexp_mant_*", vector<mantissa_of<T>>());
  add("v_rcp_*", hot<reciprocal<T>>().with(kApproximate), kFlushes);
  add("v_sqrt_*", hot<square_root<T>>().with(kApproximate), kFlushes);
  add("v_rsq_*", hot<reciprocal_square_root<T>>().with(kApproximate), kFlushes);
  add("v_div_fixup_*", hot<fix_quotient<T>>().with(kKeepsHalf));

  const std::string_view type = sizeof(T) == 8 ? "f64" : "f32";
  table.add("v_fract_*", type, vector<fraction<T>>());
  table.add("v_ldexp_*", type, vector<times_power_of_two<T>>());
  table.add("v_frexp_exp_i32_*", type, vector<exponent_of<T>>());
  table.add("v_div_scale_*", type, hot<scale_for_division<T>>());
  table.add("v_div_fmas_*", type, hot<fused_and_unscaled<T>>());
}

template <auto Min, auto Max>
void add_extremes_of_three(SemanticsTable& table, const std::string& min, const std::string& max,
                           const std::string& ending) {
  add_f32_f16(table, "v_" + min + "3" + ending, vector<chained<f32, Min>>().with(kKeepsHalf));
  add_f32_f16(table, "v_" + max + "3" + ending, vector<chained<f32, Max>>().with(kKeepsHalf));
  add_f32_f16(table, "v_" + min + max + ending, vector<chained<f32, Min, Max>>());
  add_f32_f16(table, "v_" + max + min + ending, vector<chained<f32, Max, Min>>());
}

// `stem` is "fma" or "mad"; each has four ways of giving its operands.
void add_multiply_adds(SemanticsTable& table, std::string_view stem, const std::string& type,
                       const Semantics& operation) {
  table.add("v_*_" + type, stem, operation);
  table.add("v_*c_" + type, stem == "mad" ? "ma" : stem, operation.with(kAccumulates));
  table.add("v_*mk_" + type, stem, operation.with(kLiteralSecond));
  table.add("v_*ak_" + type, stem, operation.with(kLiteralThird));
}

}  // namespace

void add_float_operations(SemanticsTable& table) {
  add_common_floats<f32>(table);
  add_common_floats<f64>(table);
  add_f32_f16(table, "v_sub_*", hot<subtract_floats>());
  add_f32_f16(table, "v_subrev_*", hot<reversed<subtract_floats, f32>>());
  add_extremes_of_three<kMin<f32>, kMax<f32>>(table, "min", "max", "_*");
  add_extremes_of_three<extreme_number<f32, false>, extreme_number<f32, true>>(table, "min", "max", "_num_*");
  add_extremes_of_three<extreme_or_nan<f32, false>, extreme_or_nan<f32, true>>(table, "minimum", "maximum", "_*");
  add_f32_f16(table, "v_med3_*", vector<median<f32>>().with(kKeepsHalf));
  add_f32_f16(table, "v_med3_num_*", vector<median<f32, extreme_number<f32, false>>>());
  add_f32_f16(table, "v_exp_* v_exp_legacy_*", vector<power_of_two>().with(kApproximate), kFlushes);
  add_f32_f16(table, "v_log_* v_log_legacy_*", vector<logarithm>().with(kApproximate), kFlushes);
  add_f32_f16(table, "v_sin_*", vector<sine>().with(kApproximate));
  add_f32_f16(table, "v_cos_*", vector<cosine>().with(kApproximate));
  table.add("v_rcp_iflag_f32", table["v_rcp_f32"]);
  table.add("v_trig_preop_f64", vector<two_over_pi_segment>());

  const Semantics fma_f16 = on_halves(hot<fused_halves>());
  const Semantics mad_f16 = on_halves(vector<unfused_halves>()).with(kFlushes);
  add_multiply_adds(table, "fma", "f64", hot<fused<f64>>());
  add_multiply_adds(table, "fma", "f32", hot<fused<f32>>());
  add_multiply_adds(table, "fma", "f16", fma_f16.with(kKeepsHalf));
  add_multiply_adds(table, "mad", "f32", hot<unfused>().with(kFlushes));
  add_multiply_adds(table, "mad", "f16", mad_f16.with(kKeepsHalf));
  table.add("v_fma_legacy_f16", fma_f16);
  table.add("v_mad_legacy_f16", mad_f16);
  table.add("v_div_fixup_legacy_f16", on_halves(vector<fix_quotient<f32>>()));
  table.add("v_fract_f16", on_halves(vector<fraction<f32, 11>>()));
  table.add("v_frexp_exp_i16_f16", on_halves(table["v_frexp_exp_i32_f32"]).giving(Type::b16));
  table.add("v_ldexp_f16",
            on_halves(vector<[](f32 a, i16 b) { return std::ldexp(a, std::clamp<int>(b, -64, 64)); }>()));

  table.add("v_mul_legacy_f32 v_mul_dx9_zero_f32", vector<legacy_multiply>());
  table.add("v_mad_legacy_f32", vector<legacy_unfused>().with(kFlushes));
  table.add("v_fma_legacy_f32 v_fma_dx9_zero_f32", vector<legacy_fused>());
  table.add("v_fmac_legacy_f32 v_fmac_dx9_zero_f32", vector<legacy_fused>().with(kAccumulates));
  table.add("v_mullit_f32", vector<multiply_for_lighting>());
  table.add("v_cubeid_f32", vector<on_cube<&CubePoint::face>>());
  table.add("v_cubesc_f32", vector<on_cube<&CubePoint::s>>());
  table.add("v_cubetc_f32", vector<on_cube<&CubePoint::t>>());
  table.add("v_cubema_f32", vector<on_cube<&CubePoint::major_axis>>());
}

}  // namespace hsarr::isa
