// Packed, mixed-precision and dot-product operations.

#include "emulator/isa/ops/arithmetic.h"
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

// On gfx11 the negation bits say which sources are signed.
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

template <auto Widen>
f32 float_dot(u32 a, u32 b, f32 sum) {
  const f64 low = multiply_floats<f64>(Widen(a & 0xffff), Widen(b & 0xffff));
  const f64 high = multiply_floats<f64>(Widen(a >> 16), Widen(b >> 16));
  return static_cast<f32>(add_floats<f64>(add_floats(low, high), sum));
}

u16 bfloat_dot(u32 a, u32 b, u16 sum) { return to_bfloat(float_dot<from_bfloat>(a, b, from_bfloat(sum))); }

Semantics of_pairs(const Semantics& operation) {
  return with_source(0, Type::pair, with_source(1, Type::pair, operation));
}

void add_dot_products(SemanticsTable& table) {
  const Semantics of_halves = of_pairs(vector<float_dot<from_half>>()).with(kApproximate);
  table.add("v_dot2_f32_f16", of_halves);
  table.add("v_dot2c_f32_f16 v_dot2acc_f32_f16", of_halves.with(kAccumulates));
  table.add("v_dot2_f16_f16", on_halves(of_halves));
  table.add("v_dot2_f32_bf16", of_pairs(vector<float_dot<from_bfloat>>()).with(kApproximate));
  table.add("v_dot2_bf16_bf16", of_pairs(vector<bfloat_dot>()).with(kApproximate));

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

}  // namespace

// The decoder splits a packed instruction in two, so these are the ordinary operations again.
void add_packed_operations(SemanticsTable& table) {
  for (const std::string_view name : words_of(
           "add_f16 mul_f16 fma_f16 fmac_f16 min_f16 max_f16 add_f32 mul_f32 fma_f32 add_i16 add_u16 sub_i16 sub_u16 "
           "mad_i16 mad_u16 mul_lo_u16 min_i16 min_u16 max_i16 max_u16 lshlrev_b16 lshrrev_b16 ashrrev_i16")) {
    table.add("v_pk_*", name, table["v_" + std::string(name)].with(kPacked));
  }
  table.add("v_pk_mov_b32", with_source(1, Type::u32, table["v_mov_b32"]).with(kPacked));

  for (const std::string stem : {"fma", "mad"}) {
    const Semantics mixed = table["v_" + stem + "_f32"].with(kMixed | kKeepsHalf);
    table.add("v_*_mix_f32", stem, mixed);
    table.add("v_*_mixlo_f16", stem, mixed.giving(Type::f16));
    table.add("v_*_mixhi_f16", stem, mixed.giving(Type::f16).with(kHighResult));
  }
  add_dot_products(table);
}

}  // namespace hsarr::isa
