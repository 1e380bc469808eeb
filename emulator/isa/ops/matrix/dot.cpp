// Dot products within a lane.

#include "emulator/isa/ops/arithmetic.h"
#include "emulator/isa/ops/float_format.h"
#include "emulator/isa/ops/matrix/summation.h"
#include "emulator/isa/ops/vector/vector_alu.h"

namespace hsarr::isa {
namespace {

template <unsigned Bits, bool kSignedA, bool kSignedB, bool kSaturates, typename Sum>
Sum integer_dot(u32 a, u32 b, Sum sum) {
  i64 exact = sum;
  for (unsigned first = 0; first < 32; first += Bits) {
    const i64 x = kSignedA ? i64{signed_field(a, first, Bits)} : field(a, first, Bits);
    const i64 y = kSignedB ? i64{signed_field(b, first, Bits)} : field(b, first, Bits);
    exact += x * y;
  }
  return kSaturates ? saturate<Sum>(exact) : static_cast<Sum>(exact);
}

template <unsigned Bits, typename Sum, bool kSignedA = std::is_signed_v<Sum>, bool kSignedB = kSignedA>
Semantics dot() {
  return clamping(vector<integer_dot<Bits, kSignedA, kSignedB, false, Sum>>(),
                  vector<integer_dot<Bits, kSignedA, kSignedB, true, Sum>>());
}

// From gfx11 on, the negation bits say which sources are signed.
template <unsigned Bits>
Semantics dot_of_either_sign() {
  static const std::array kBySigns = {dot<Bits, i32, false, false>(), dot<Bits, i32, true, false>(),
                                      dot<Bits, i32, false, true>(), dot<Bits, i32, true, true>()};
  Semantics operation = kBySigns[0];
  operation.execute = [](const Instruction& in, Gang& gang) {
    const Semantics& chosen = kBySigns[u32{in.sources[0].negated} + 2 * u32{in.sources[1].negated}];
    Instruction step = in;
    step.sources[0].negated = step.sources[1].negated = false;
    step.lanes = in.clamp ? chosen.saturating : chosen.lanes;
    chosen.execute(step, gang);
  };
  return operation;
}

// Where the hardware's rule is not known.
struct RoundedOnce : Summation<f64, 2> {
  f64 add(const Terms& terms, f64 sum) const {
    return static_cast<f32>(
        add_floats(add_floats(multiply_floats(terms[0].a, terms[0].b), multiply_floats(terms[1].a, terms[1].b)), sum));
  }
};

template <typename Rule, const FloatFormat& kA, const FloatFormat& kB = kA, bool kFlushesFactors = false>
f32 float_dot(u32 a, u32 b, f32 sum) {
  const auto factor = [](const FloatFormat& format, u32 bits) -> f64 {
    const f32 value = format.bits < 16            ? format.widen(bits)
                      : format.bias == kHalf.bias ? from_half(bits)
                                                  : from_bfloat(bits);
    return kFlushesFactors ? flush_denormal(value) : value;
  };
  typename Rule::Terms terms;
  HSARR_FOR_EACH_TERM
  for (unsigned i = 0; i < Rule::kTerms; ++i) {
    const f64 x = factor(kA, a >> i * kA.bits), y = factor(kB, b >> i * kB.bits);
    terms[i] = {x, y, nominal_power(x, kA.smallest_normal()) * nominal_power(y, kB.smallest_normal())};
  }
  Rule rule;
  rule.half_overflow = 0x1p16;  // The mode decides when this becomes a half.
  return static_cast<f32>(rule.add(terms, sum));
}

template <typename Rule, bool kFlushesFactors>
u16 bfloat_dot(u32 a, u32 b, u16 sum) {
  return to_bfloat(float_dot<Rule, kBfloat, kBfloat, kFlushesFactors>(a, b, from_bfloat(sum)));
}

Semantics of_pairs(const Semantics& operation) {
  return with_source(0, Type::pair, with_source(1, Type::pair, operation));
}

template <typename Rule, bool kFlushesBfloats = false>
void add_dots_to_floats(SemanticsTable& table, u32 traits) {
  for (const auto& [type, operation] : {std::pair{"f16", hot<float_dot<Rule, kHalf>>()},
                                        std::pair{"bf16", hot<float_dot<Rule, kBfloat, kBfloat, kFlushesBfloats>>()}}) {
    table.add("v_dot2_f32_*", type, of_pairs(operation).with(traits));
    table.add("v_dot2c_f32_* v_dot2acc_f32_*", type, of_pairs(operation).with(traits | kAccumulates));
  }
}

template <template <Element> typename Rule, bool kFlushesBfloats>
void add_rdna_dots(SemanticsTable& table, Generation measured) {
  const u32 traits = kIgnoresMode | (table.target().generation == measured ? 0 : u32{kApproximate});
  add_dots_to_floats<Rule<Element::f32>, kFlushesBfloats>(table, traits);
  // Sums of 16 bits have been measured only on gfx12.
  const u32 narrow_traits = traits | (measured == Generation::rdna4 ? 0 : u32{kApproximate});
  table.add("v_dot2_f16_f16", on_halves(of_pairs(vector<float_dot<Rule<Element::f16>, kHalf>>())).with(narrow_traits));
  table.add("v_dot2_bf16_bf16",
            of_pairs(vector<bfloat_dot<Rule<Element::bf16>, kFlushesBfloats>>()).with(narrow_traits));
}

template <Element kSum>
using Rdna4Pair = Rdna4Sum<2, 2, kSum>;

void add_float_dots(SemanticsTable& table) {
  const Family family = table.target().family;
  if (family < Family::gfx11) return add_dots_to_floats<RoundedOnce>(table, kApproximate);
  if (family == Family::gfx11) return add_rdna_dots<Rdna3Sum, true>(table, Generation::rdna3);
  add_rdna_dots<Rdna4Pair, false>(table, Generation::rdna4);
  using OfBytes = Rdna4Sum<4, 4, Element::f32>;
  table.add("v_dot4_f32_fp8_fp8", vector<float_dot<OfBytes, kFp8, kFp8>>().with(kIgnoresMode));
  table.add("v_dot4_f32_fp8_bf8", vector<float_dot<OfBytes, kFp8, kBf8>>().with(kIgnoresMode));
  table.add("v_dot4_f32_bf8_fp8", vector<float_dot<OfBytes, kBf8, kFp8>>().with(kIgnoresMode));
  table.add("v_dot4_f32_bf8_bf8", vector<float_dot<OfBytes, kBf8, kBf8>>().with(kIgnoresMode));
}

}  // namespace

void add_dot_products(SemanticsTable& table) {
  add_float_dots(table);
  table.add("v_dot2_i32_i16", of_pairs(dot<16, i32>()));
  table.add("v_dot2_u32_u16", of_pairs(dot<16, u32>()));
  table.add("v_dot4_i32_i8", dot<8, i32>());
  table.add("v_dot4_u32_u8", dot<8, u32>());
  table.add("v_dot8_i32_i4", dot<4, i32>());
  table.add("v_dot8_u32_u4", dot<4, u32>());
  table.add("v_dot2c_i32_i16", dot<16, i32>().with(kAccumulates));
  table.add("v_dot4c_i32_i8", dot<8, i32>().with(kAccumulates));
  table.add("v_dot8c_i32_i4", dot<4, i32>().with(kAccumulates));
  table.add("v_dot4_i32_iu8", dot_of_either_sign<8>());
  table.add("v_dot8_i32_iu4", dot_of_either_sign<4>());
}

}  // namespace hsarr::isa
