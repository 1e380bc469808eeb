// Scalar arithmetic. The flag is SCC.

#include "emulator/isa/execute/kernel.h"
#include "emulator/isa/ops/arithmetic.h"

namespace hsarr::isa {
namespace {

template <typename T, size_t Index>
T scalar_source(const Instruction& in, const Wave& wave) {
  if constexpr (std::is_same_v<T, bool>) {
    return wave.scc;
  } else {
    return wave.read<T>(in.sources[Index]);
  }
}

template <typename Result, typename... Sources>
Result call_in_wave(Result (*function)(Sources...), const Instruction& in, const Wave& wave) {
  return [&]<size_t... Index>(std::index_sequence<Index...>) {
    return function(scalar_source<Sources, Index>(in, wave)...);
  }(std::index_sequence_for<Sources...>{});
}

template <auto Function>
[[gnu::flatten]] void execute_scalar(const Instruction& in, Gang& gang) {
  for (Wave& wave : gang.waves) {
    auto result = call_in_wave(+Function, in, wave);
    if constexpr (std::is_same_v<decltype(result), bool>) {
      wave.scc = result;
    } else if constexpr (kIsFlagged<decltype(result)>) {
      wave.set(in.result.index, result.value);
      wave.scc = result.flag;
    } else {
      wave.set(in.result.index, result);
    }
  }
}

template <auto Function>
Semantics scalar(u32 traits = 0) {
  Semantics operation = describe(+Function).with(traits | kKnowsShorthand);
  operation.execute = execute_scalar<Function>;
  return operation;
}

template <auto Function, typename Signature = decltype(+Function)>
struct Tested;

template <auto Function, typename Result, typename... Sources>
struct Tested<Function, Result (*)(Sources...)> {
  static Flagged<Result> call(Sources... sources) {
    const Result result = Function(sources...);
    return {result, result != 0};
  }
};

// SCC says whether the result is not zero.
template <auto Function>
Semantics tested() {
  return scalar<Tested<Function>::call>();
}

// EXEC becomes Function(source, EXEC). The destination gets the old EXEC, or else the new one.
template <typename T, auto Function, bool kSavesOld = true>
Semantics on_exec() {
  const Handler execute = [](const Instruction& in, Gang& gang) {
    for (Wave& wave : gang.waves) {
      const T before = wave.get<T>(kExec), after = Function(wave.read<T>(in.sources[0]), before);
      wave.set(in.result.index, kSavesOld ? before : after);
      wave.set(kExec, after);
      wave.scc = after != 0;
    }
  };
  return {execute, kWritesExec | kKnowsShorthand, kTypeOf<T>, {kTypeOf<T>}};
}

// clang-format off
template <typename T> T and_not(T a, T b) { return a & ~b; }
template <typename T> T or_not(T a, T b) { return a | ~b; }
template <typename T> T not_and(T a, T b) { return ~(a & b); }
template <typename T> T not_or(T a, T b) { return ~(a | b); }
template <typename T> T not_xor(T a, T b) { return ~(a ^ b); }
template <typename T> T complement(T a) { return ~a; }
template <typename T> T select_by_scc(T a, T b, bool scc) { return scc ? a : b; }
template <typename T> i32 count_ones(T a) { return std::popcount(a); }
template <typename T> i32 count_zeros(T a) { return std::popcount<T>(~a); }
template <typename T> i32 lowest_zero(T a) { return lowest_one<T>(~a); }
template <typename T> T set_bit(u32 bit, T a) { return a | shift_left<T>(1, bit); }
template <typename T> T clear_bit(u32 bit, T a) { return a & ~shift_left<T>(1, bit); }
template <typename T, T kValue> bool bit_is(T a, u32 bit) { return (shift_right(a, bit) & 1) == kValue; }
template <typename T, typename Wins> Flagged<T> pick(T a, T b) { return {Wins{}(a, b) ? a : b, Wins{}(a, b)}; }
// clang-format on

template <typename T>
T scalar_bit_field(T value, u32 place) {
  return bit_field(value, place, std::min(field(place, 16, 7), kBitsIn<T>));
}

// Each group of four bits that is not zero gives `Bits` ones.
template <typename T, unsigned Bits>
T by_quads(T value) {
  T result = 0;
  for (unsigned quad = 0; quad < kBitsIn<T> / 4; ++quad) {
    if (field(value, 4 * quad, 4) != 0) result |= low_bits(Bits) << (Bits * quad);
  }
  return result;
}

template <unsigned Shift>
Flagged<u32> shift_and_add(u32 a, u32 b) {
  const u64 sum = (u64{a} << Shift) + b;
  return {static_cast<u32>(sum), sum >> 32 != 0};
}

template <typename Operator>
Flagged<i32> with_overflow(i32 a, i32 b) {
  const i64 exact = Operator{}(i64{a}, b);
  return {static_cast<i32>(exact), exact != static_cast<i32>(exact)};
}

u32 magnitude(u32 a) { return static_cast<i32>(a) < 0 ? -a : a; }

u64 double_each_bit(u32 value) {
  u64 result = 0;
  for (unsigned bit = 0; bit < 32; ++bit) result |= u64{3} * field(value, bit) << (2 * bit);
  return result;
}

// M0 displaces the source, the destination, or each by ten of its bits. Out of range means s0, or nothing written.
template <typename T, bool kMovesSource, bool kMovesResult>
Semantics scalar_relative() {
  const Handler execute = [](const Instruction& in, Gang& gang) {
    const unsigned allocated = gang.kernel().allocated_scalars;
    for (Wave& wave : gang.waves) {
      constexpr bool kBoth = kMovesSource && kMovesResult;
      const u64 m0 = wave.scalars[kM0] & -u32{sizeof(T) / 4};  // Pairs stay aligned.
      const u64 from = in.sources[0].index + (kBoth ? field(m0, 0, 10) : m0);
      const u64 to = in.result.index + (kBoth ? field(m0, 16, 10) : kMovesResult * m0);
      // Beyond the wave's registers, a source is s0 and a destination is not written.
      const T value = kMovesSource ? wave.get<T>(from < allocated ? from : 0) : wave.read<T>(in.sources[0]);
      if (!kMovesResult || to < allocated) wave.set(to, value);
    }
  };
  const u32 relative = (kMovesSource ? u32{kRelativeSource} : 0) | (kMovesResult ? u32{kRelativeResult} : 0);
  return {execute, kKnowsShorthand | relative, kTypeOf<T>, {kTypeOf<T>}};
}

template <typename T, auto Function>
void add_logic(SemanticsTable& table, std::string_view names, const std::string& bits) {
  for (const std::string_view name : words_of(names)) {
    table.add("s_*_b" + bits, name, tested<Function>());
    table.add("s_*_saveexec_b" + bits, name, on_exec<T, Function>());
  }
}

template <typename T>
void add_bit_operations(SemanticsTable& table) {
  using Signed = std::make_signed_t<T>;
  const std::string bits = std::to_string(kBitsIn<T>);
  add_logic<T, kAnd<T>>(table, "and", bits);
  add_logic<T, kOr<T>>(table, "or", bits);
  add_logic<T, kXor<T>>(table, "xor", bits);
  add_logic<T, and_not<T>>(table, "andn2 and_not1", bits);
  add_logic<T, or_not<T>>(table, "orn2 or_not1", bits);
  add_logic<T, not_and<T>>(table, "nand", bits);
  add_logic<T, not_or<T>>(table, "nor", bits);
  add_logic<T, not_xor<T>>(table, "xnor", bits);
  constexpr auto kNotFirstAnd = reversed<and_not<T>, T>;
  table.add("s_andn1_saveexec_b* s_and_not0_saveexec_b*", bits, on_exec<T, kNotFirstAnd>());
  table.add("s_orn1_saveexec_b* s_or_not0_saveexec_b*", bits, on_exec<T, reversed<or_not<T>, T>>());
  table.add("s_andn1_wrexec_b* s_and_not0_wrexec_b*", bits, on_exec<T, kNotFirstAnd, false>());
  table.add("s_andn2_wrexec_b* s_and_not1_wrexec_b*", bits, on_exec<T, and_not<T>, false>());

  table.add("s_mov_b*", bits, scalar<identity<T>>());
  table.add("s_cmov_b*", bits, scalar<select_by_scc<T>>(kAccumulates));
  table.add("s_cselect_b*", bits, scalar<select_by_scc<T>>());
  table.add("s_movrels_b*", bits, scalar_relative<T, true, false>());
  table.add("s_movreld_b*", bits, scalar_relative<T, false, true>());
  table.add("s_not_b*", bits, tested<complement<T>>());
  table.add("s_lshl_b*", bits, tested<shift_left<T>>());
  table.add("s_lshr_b*", bits, tested<shift_right<T>>());
  table.add("s_ashr_i*", bits, tested<shift_right<Signed>>());
  table.add("s_bfm_b*", bits, scalar<bit_mask<T>>());
  table.add("s_bfe_u*", bits, tested<scalar_bit_field<T>>());
  table.add("s_bfe_i*", bits, tested<scalar_bit_field<Signed>>());
  table.add("s_brev_b*", bits, scalar<reverse_bits<T>>());
  table.add("s_wqm_b*", bits, tested<by_quads<T, 4>>());
  table.add("s_quadmask_b*", bits, tested<by_quads<T, 1>>());
  table.add("s_bcnt0_i32_b*", bits, tested<count_zeros<T>>());
  table.add("s_bcnt1_i32_b*", bits, tested<count_ones<T>>());
  table.add("s_ff0_i32_b*", bits, scalar<lowest_zero<T>>());
  table.add("s_ff1_i32_b* s_ctz_i32_b*", bits, scalar<lowest_one<T>>());
  table.add("s_flbit_i32_b* s_clz_i32_u*", bits, scalar<zeros_before_one<T>>());
  table.add("s_flbit_i32* s_cls_i32*", sizeof(T) == 8 ? "_i64" : "", scalar<bits_like_sign<Signed>>());
  table.add("s_bitset0_b*", bits, scalar<clear_bit<T>>(kAccumulates));
  table.add("s_bitset1_b*", bits, scalar<set_bit<T>>(kAccumulates));
  table.add("s_bitcmp0_b*", bits, scalar<bit_is<T, 0>>());
  table.add("s_bitcmp1_b*", bits, scalar<bit_is<T, 1>>());
}

template <typename T>
void add_scalar_comparisons(SemanticsTable& table, std::string_view type) {
  table.add("s_cmp_eq_* s_cmpk_eq_*", type, scalar<apply<T, std::equal_to<>>>());
  table.add("s_cmp_lg_* s_cmpk_lg_*", type, scalar<apply<T, std::not_equal_to<>>>());
  table.add("s_cmp_gt_* s_cmpk_gt_*", type, scalar<apply<T, std::greater<>>>());
  table.add("s_cmp_ge_* s_cmpk_ge_*", type, scalar<apply<T, std::greater_equal<>>>());
  table.add("s_cmp_lt_* s_cmpk_lt_*", type, scalar<apply<T, std::less<>>>());
  table.add("s_cmp_le_* s_cmpk_le_*", type, scalar<apply<T, std::less_equal<>>>());
  table.add("s_min_*", type, scalar<pick<T, std::less<>>>());
  table.add("s_max_*", type, scalar<pick<T, std::greater<>>>());
  table.add("s_mul_hi_*", type, scalar<multiply_high<T>>());
}

}  // namespace

// The operations with "k" in their names have the destination as their first source and the immediate as their second.
void add_scalar_operations(SemanticsTable& table) {
  add_bit_operations<u32>(table);
  add_bit_operations<u64>(table);
  add_scalar_comparisons<u32>(table, "u32");
  add_scalar_comparisons<i32>(table, "i32");
  table.add("s_cmp_eq_u64", scalar<apply<u64, std::equal_to<>>>());
  table.add("s_cmp_lg_u64", scalar<apply<u64, std::not_equal_to<>>>());

  table.add("s_add_u32 s_add_co_u32", scalar<add_giving_carry>());
  table.add("s_sub_u32 s_sub_co_u32", scalar<subtract_giving_borrow>());
  table.add("s_addc_u32 s_add_co_ci_u32", scalar<add_with_carry>());
  table.add("s_subb_u32 s_sub_co_ci_u32", scalar<subtract_with_borrow>());
  table.add("s_add_i32 s_addk_i32 s_add_co_i32 s_addk_co_i32", scalar<with_overflow<std::plus<>>>());
  table.add("s_sub_i32 s_sub_co_i32", scalar<with_overflow<std::minus<>>>());
  table.add("s_mul_i32 s_mulk_i32", scalar<[](u32 a, i32 b) -> u32 { return a * b; }>());
  table.add("s_add_nc_u64", scalar<apply<u64, std::plus<>>>());
  table.add("s_sub_nc_u64", scalar<apply<u64, std::minus<>>>());
  table.add("s_mul_u64", scalar<apply<u64, std::multiplies<>>>());
  table.add("s_lshl1_add_u32", scalar<shift_and_add<1>>());
  table.add("s_lshl2_add_u32", scalar<shift_and_add<2>>());
  table.add("s_lshl3_add_u32", scalar<shift_and_add<3>>());
  table.add("s_lshl4_add_u32", scalar<shift_and_add<4>>());
  table.add("s_abs_i32", tested<magnitude>());
  table.add("s_absdiff_i32", tested<[](u32 a, u32 b) { return magnitude(a - b); }>());

  table.add("s_movk_i32", scalar<[](i32, i32 immediate) { return immediate; }>());
  table.add("s_cmovk_i32", scalar<[](i32 old, i32 immediate, bool scc) { return scc ? immediate : old; }>());
  table.add("s_movrelsd_2_b32", scalar_relative<u32, true, true>());
  table.add("s_sext_i32_i8", scalar<[](u32 a) { return signed_field(a, 0, 8); }>());
  table.add("s_sext_i32_i16", scalar<[](u32 a) { return signed_field(a, 0, 16); }>());
  table.add("s_bitreplicate_b64_b32", scalar<double_each_bit>());
  table.add("s_pack_ll_b32_b16", scalar<[](u32 a, u32 b) { return (a & 0xffff) | b << 16; }>());
  table.add("s_pack_lh_b32_b16", scalar<[](u32 a, u32 b) { return (a & 0xffff) | (b & 0xffff0000); }>());
  table.add("s_pack_hl_b32_b16", scalar<[](u32 a, u32 b) { return (a >> 16) | b << 16; }>());
  table.add("s_pack_hh_b32_b16", scalar<[](u32 a, u32 b) { return (a >> 16) | (b & 0xffff0000); }>());
}

}  // namespace hsarr::isa
