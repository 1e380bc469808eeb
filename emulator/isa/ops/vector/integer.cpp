// Vector integer and bit operations. The flag is a carry, or what v_cndmask chooses by.

#include "emulator/isa/ops/arithmetic.h"
#include "emulator/isa/ops/vector/pattern_alu.h"

namespace hsarr::isa {
namespace {

using Int128 = __int128;

template <typename T>
T low_24(T a) {
  return bit_field<T>(a, 0, 24);
}

// clang-format off
template <typename T> T choose(T a, T b, bool second) { return second ? b : a; }
template <typename T> T shift_left_by_first(u32 count, T a) { return shift_left(a, count); }
template <typename T> T shift_right_by_first(u32 count, T a) { return shift_right(a, count); }
template <typename T> T multiply_24(T a, T b) { return to_bits(low_24(a)) * to_bits(low_24(b)); }
template <typename T> T multiply_high_24(T a, T b) { return multiply_high(low_24(a), low_24(b)); }
template <typename T> T multiply_add_24(T a, T b, T c) { return to_bits(multiply_24(a, b)) + to_bits(c); }
template <typename T> T saturated_mad_24(T a, T b, T c) { return saturate<T>(i64{low_24(a)} * low_24(b) + c); }
template <typename T> T saturated_multiply_24(T a, T b) { return saturated_mad_24<T>(a, b, 0); }
template <typename T, typename Sum> Sum multiply_add(T a, T b, Sum c) { return static_cast<u32>(a) * b + c; }
template <typename T, typename Sum> Sum saturated_mad(T a, T b, Sum c) { return saturate<Sum>(i64{a} * b + c); }
template <typename T, typename Operator> T saturated(T a, T b) { return saturate<T>(Operator{}(i64{a}, b)); }
template <typename T> T vector_bit_field(T a, u32 first, u32 count) { return bit_field(a, first, count % 32); }
// clang-format on

template <typename T, typename Sum>
Flagged<Sum> multiply_add_wide(T a, T b, Sum c) {
  const Sum product = Sum{a} * b;
  const u64 sum = to_bits(product) + to_bits(c);
  const bool carry = sum < to_bits(c);
  return {static_cast<Sum>(sum), std::is_signed_v<Sum> ? ((product ^ c) >> 63 != 0) != carry : carry};  // Bit 64.
}

template <typename T, typename Sum>
Flagged<Sum> saturated_mad_wide(T a, T b, Sum c) {
  const Int128 exact = Int128{a} * b + c;
  return {saturate<Sum>(exact), multiply_add_wide(a, b, c).flag};
}

template <auto Function, u32 kLimit, typename... Carry>
Flagged<u32> saturated_carry(u32 a, u32 b, Carry... carry) {
  const Flagged<u32> result = Function(a, b, carry...);
  return {result.flag ? kLimit : result.value, result.flag};
}

Flagged<u32> subtract_first_with_borrow(u32 a, u32 b, bool borrow) { return subtract_with_borrow(b, a, borrow); }

// Nearly every address goes through this. Words vectorise better than 64-bit lanes that are kept in two rows.
Words shift_words_left(u32 count, Words a) {
  const u32 low = a.low << (count % 32), high = a.high << (count % 32) | a.low >> 1 >> (31 - count % 32);
  return {(count & 32) != 0 ? 0 : low, (count & 32) != 0 ? low : high};
}

u32 align_bits(u32 high, u32 low, u32 count) { return low >> (count % 32) | high << 1 << (31 - count % 32); }

u32 permute_bytes(u32 high, u32 low, u32 selectors) {
  const u64 bytes = u64{high} << 32 | low;
  u32 result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    const u32 selector = field(selectors, 8 * i, 8);
    u32 byte = selector == 12 ? 0 : 0xff;
    if (selector < 12) byte = selector < 8 ? field(bytes, 8 * selector, 8) : 0xff * field(bytes, 16 * selector - 113);
    result |= byte << (8 * i);
  }
  return result;
}

template <typename T>
T by_truth_table(T a, T b, T c, TruthTable table) {
  const auto pick = [](u32 bits, u32 if_clear, u32 if_set) { return (~bits & if_clear) | (bits & if_set); };
  const auto by_c = [&](unsigned row) { return pick(c, -field(table.bits, row), -field(table.bits, row + 1)); };
  return pick(a, pick(b, by_c(0), by_c(2)), pick(b, by_c(4), by_c(6)));
}

template <typename Byte>
u16 shift_into_bytes(i32 low, i32 high, u32 count) {
  return to_bits(saturate<Byte>(shift_right(low, count))) | to_bits(saturate<Byte>(shift_right(high, count))) << 8;
}

u32 average_bytes(u32 a, u32 b, u32 round_up) {
  u32 result = 0;
  for (unsigned i = 0; i < 32; i += 8) result |= (field(a, i, 8) + field(b, i, 8) + field(round_up, i)) / 2 << i;
  return result;
}

// The sum of absolute differences. A masked one leaves out the parts in which the reference `b` is zero.
template <unsigned Bits, bool kMasked = false>
u64 differences(u32 a, u32 b) {
  u64 sum = 0;
  for (unsigned i = 0; i < 32; i += Bits) {
    const u32 x = field(a, i, Bits), y = field(b, i, Bits);
    if (!kMasked || y != 0) sum += std::max(x, y) - std::min(x, y);
  }
  return sum;
}

template <auto Differences, unsigned Shift, bool kSaturates>
u32 add_differences(u32 a, u32 b, u32 c) {
  const u64 sum = (Differences(a, b) << Shift) + c;
  return kSaturates ? saturate<u32>(sum) : sum;
}

template <auto Differences, unsigned Shift = 0>
Semantics sum_of_differences() {
  return clamping(vector<add_differences<Differences, Shift, false>>(),
                  vector<add_differences<Differences, Shift, true>>());
}

template <bool kMasked>
u64 four_sums_of_differences(u64 window, u32 reference, u64 sums) {
  u64 result = 0;
  for (unsigned i = 0; i < 4; ++i) {
    result |= ((differences<8, kMasked>(window >> (8 * i), reference) + (sums >> (16 * i))) & 0xffff) << (16 * i);
  }
  return result;
}

void four_wide_sums_of_differences(const Instruction& in, Gang& gang) {
  gang.for_each_active_lane([&](unsigned lane) {
    const u64 window = gang.read(in.sources[0], lane) | u64{gang.read(in.sources[0], lane, 1)} << 32;
    std::array<u32, 4> sums{};
    for (unsigned i = 0; i < 4; ++i) {
      sums[i] =
          differences<8, true>(window >> (8 * i), gang.read(in.sources[1], lane)) + gang.read(in.sources[2], lane, i);
    }
    for (unsigned i = 0; i < 4; ++i) gang.row(in.result.index + i)[lane] = sums[i];
  });
}

// The rules for patterns.
// clang-format off
constexpr auto kSum = [](const auto&... terms) { return (terms + ...); };
constexpr auto kDifference = [](const auto&... terms) { return (... - terms); };
constexpr auto kReversedDifference = [](const Pattern& a, const Pattern& b, const auto&... borrow) { return kDifference(b, a, borrow...); };
constexpr auto kShiftedLeft = [](const Pattern& count, const Pattern& a) { return a << count; };
constexpr auto kShiftedRight = [](const Pattern& count, const Pattern& a) { return a >> count; };
// clang-format on

constexpr auto kProduct24 = [](const Pattern& a, const Pattern& b, const auto&... addend) {
  if (a.last() >= 1U << 23 || b.last() >= 1U << 23) return Pattern::none();
  return kSum(a * b, addend...);
};

Pattern bit_field_of_pattern(const Pattern& a, const Pattern& first, const Pattern& count) {
  return count.is_uniform() ? a >> first & Pattern::uniform(low_bits(count.first % 32)) : Pattern::none();
}

// Compilers scale an index that is in the high word by shifting it right.
Pattern wide_pattern_shifted_right(const Pattern& count, const WidePattern& a) {
  return count.is_uniform() && a.low.is_uniform() ? a.high << Pattern::uniform(32 - count.first) : Pattern::none();
}

template <typename T>
void add_extremes(SemanticsTable& table, std::string_view type) {
  table.add("v_min3_*", type, vector<chained<T, kMin<T>>>().with(kKeepsHalf));
  table.add("v_max3_*", type, vector<chained<T, kMax<T>>>().with(kKeepsHalf));
  table.add("v_med3_*", type, vector<median<T>>().with(kKeepsHalf));
  if constexpr (sizeof(T) == 4) {
    table.add("v_min_*", type, hot<kMin<T>>());
    table.add("v_max_*", type, hot<kMax<T>>());
    table.add("v_minmax_*", type, vector<chained<T, kMin<T>, kMax<T>>>());
    table.add("v_maxmin_*", type, vector<chained<T, kMax<T>, kMin<T>>>());
  } else {
    table.add("v_min_*", type, vector<kMin<T>>());
    table.add("v_max_*", type, vector<kMax<T>>());
  }
}

// `sign` is "i" or "u".
template <typename T, typename Short, typename Long>
void add_multiplications(SemanticsTable& table, const std::string& sign) {
  const Semantics mad_16 = clamping(vector<multiply_add<Short, Short>>(), vector<saturated_mad<Short, Short>>());
  table.add("v_mad_legacy_*16", sign, mad_16);
  table.add("v_mad_*16", sign, mad_16.with(kKeepsHalf));
  table.add("v_mul_hi_*32", sign, hot<multiply_high<T>>());
  const std::string to_32 = sign + "32_" + sign;
  table.add("v_mad_*16", to_32, clamping(vector<multiply_add<Short, T>>(), vector<saturated_mad<Short, T>>()));
  table.add("v_mul_*24", to_32, clamping(indexing<multiply_24<T>, kProduct24>(), vector<saturated_multiply_24<T>>()));
  table.add("v_mul_hi_*24", to_32, vector<multiply_high_24<T>>());
  table.add("v_mad_*24", to_32, clamping(indexing<multiply_add_24<T>, kProduct24>(), vector<saturated_mad_24<T>>()));
  constexpr auto kWideSum = [](const Pattern& a, const Pattern& b, const WidePattern& c) { return a * b + c.narrow(); };
  table.add("v_mad_*32 v_mad_co_*32", sign + "64_" + sign,
            clamping(indexing<multiply_add_wide<T, Long>, kWideSum>(), vector<saturated_mad_wide<T, Long>>()));
}

template <typename T>
void add_additions(SemanticsTable& table, const std::string& bits, const Semantics& add, const Semantics& subtract,
                   const Semantics& subtract_first) {
  using Signed = std::make_signed_t<T>;
  constexpr auto kSaturatedSubtract = saturated<T, std::minus<>>;
  table.add("v_add_u* v_add_nc_u*", bits, clamping(add, vector<saturated<T, std::plus<>>>()));
  table.add("v_sub_u* v_sub_nc_u*", bits, clamping(subtract, vector<kSaturatedSubtract>()));
  table.add("v_subrev_u* v_subrev_nc_u*", bits, clamping(subtract_first, vector<reversed<kSaturatedSubtract, T>>()));
  table.add("v_add_i* v_add_nc_i*", bits, clamping(add, vector<saturated<Signed, std::plus<>>>()).with(kKeepsHalf));
  table.add("v_sub_i* v_sub_nc_i*", bits,
            clamping(subtract, vector<saturated<Signed, std::minus<>>>()).with(kKeepsHalf));
}

template <auto Function, auto Rule, u32 kLimit, typename... Carry>
Semantics carrying() {
  return clamping(indexing<Function, Rule>(), vector<saturated_carry<Function, kLimit, Carry...>>());
}

void add_arithmetic(SemanticsTable& table) {
  add_additions<u32>(table, "32", indexing<apply<u32, std::plus<>>, kSum>(),
                     indexing<apply<u32, std::minus<>>, kDifference>(),
                     indexing<reversed<apply<u32, std::minus<>>, u32>, kReversedDifference>());
  add_additions<u16>(table, "16", vector<apply<u16, std::plus<>>>(), vector<apply<u16, std::minus<>>>(),
                     vector<reversed<apply<u16, std::minus<>>, u16>>());
  table.add("v_add_co_u32", carrying<add_giving_carry, kSum, ~0U>());
  table.add("v_sub_co_u32", carrying<subtract_giving_borrow, kDifference, 0>());
  table.add("v_subrev_co_u32", carrying<reversed<subtract_giving_borrow, u32>, kReversedDifference, 0>());
  table.add("v_addc_co_u32 v_add_co_ci_u32", carrying<add_with_carry, kSum, ~0U, bool>());
  table.add("v_subb_co_u32 v_sub_co_ci_u32", carrying<subtract_with_borrow, kDifference, 0, bool>());
  table.add("v_subbrev_co_u32 v_subrev_co_ci_u32",
            carrying<subtract_first_with_borrow, kReversedDifference, 0, bool>());
  table.add("v_add3_u32", indexing<[](u32 a, u32 b, u32 c) { return a + b + c; }, kSum>());
  table.add("v_xad_u32", hot<[](u32 a, u32 b, u32 c) { return (a ^ b) + c; }>());
  table.add("v_add_lshl_u32", indexing<[](u32 a, u32 b, u32 c) { return shift_left(a + b, c); },
                                       [](auto& a, auto& b, auto& c) { return (a + b) << c; }>());
  table.add("v_lshl_add_u32", indexing<[](u32 a, u32 b, u32 c) { return shift_left(a, b) + c; },
                                       [](auto& a, auto& b, auto& c) { return (a << b) + c; }>());
  table.add(
      "v_lshl_add_u64",
      indexing<[](u64 a, u32 b, u64 c) { return (a << (b & 7)) + c; },
               [](auto& a, auto& b, auto& c) { return (a.narrow() << (b & Pattern::uniform(7))) + c.narrow(); }>());

  table.add("v_mul_lo_u32", indexing<apply<u32, std::multiplies<>>, std::multiplies{}>());
  table.add("v_mul_lo_u16", vector<[](u16 a, u16 b) -> u16 { return u32{a} * b; }>());
  add_multiplications<u32, u16, u64>(table, "u");
  add_multiplications<i32, i16, i64>(table, "i");

  add_extremes<u32>(table, "u32");
  add_extremes<i32>(table, "i32");
  add_extremes<u16>(table, "u16");
  add_extremes<i16>(table, "i16");

  table.add("v_lerp_u8", vector<average_bytes>());
  table.add("v_sad_u8", sum_of_differences<differences<8>>());
  table.add("v_sad_hi_u8", sum_of_differences<differences<8>, 16>());
  table.add("v_sad_u16", sum_of_differences<differences<16>>());
  table.add("v_sad_u32", sum_of_differences<differences<32>>());
  table.add("v_msad_u8", sum_of_differences<differences<8, true>>());
  table.add("v_qsad_pk_u16_u8", vector<four_sums_of_differences<false>>());
  table.add("v_mqsad_pk_u16_u8", vector<four_sums_of_differences<true>>());
  table.add("v_mqsad_u32_u8", {.execute = four_wide_sums_of_differences,
                               .result = Type::u32,
                               .sources = {Type::u64, Type::u32, Type::u32},
                               .widths = [](const Instruction&, unsigned) { return Widths{4, {2, 1, 4}}; }});
}

void add_bitwise(SemanticsTable& table) {
  table.add("v_mov_b32 v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32",
            indexing<identity<u32>, std::identity{}>());
  table.add("v_mov_b64", indexing<identity<u64>, [](auto& a) { return a.narrow(); }>());
  table.add("v_mov_b16", vector<identity<u16>>());
  table.add("v_cndmask_b32",
            indexing<choose<u32>, [](auto& a, auto& b, auto& second) { return second.first != 0 ? b : a; }>());
  table.add("v_cndmask_b16", vector<choose<u16>>());
  table.add("v_and_b32", indexing<kAnd<u32>, std::bit_and{}>());
  table.add("v_or_b32", indexing<kOr<u32>, std::bit_or{}>());
  table.add("v_xor_b32", hot<kXor<u32>>());
  table.add("v_not_b32", hot<[](u32 a) { return ~a; }>());
  table.add("v_and_b16", vector<kAnd<u16>>());
  table.add("v_or_b16", vector<kOr<u16>>());
  table.add("v_xor_b16", vector<kXor<u16>>());
  table.add("v_not_b16", vector<[](u16 a) -> u16 { return ~a; }>());
  table.add("v_xnor_b32", vector<[](u32 a, u32 b) { return ~(a ^ b); }>());
  table.add("v_or3_b32", indexing<chained<u32, kOr<u32>>, [](auto& a, auto& b, auto& c) { return a | b | c; }>());
  table.add("v_bitop3_b32", hot<by_truth_table<u32>>().with(kTruthTable));
  table.add("v_bitop3_b16", vector<by_truth_table<u16>>().with(kTruthTable | kKeepsHalf));
  table.add("v_prng_b32", vector<next_random>());
  table.add("v_xor3_b32", hot<chained<u32, kXor<u32>>>());
  table.add("v_and_or_b32",
            indexing<chained<u32, kAnd<u32>, kOr<u32>>, [](auto& a, auto& b, auto& c) { return (a & b) | c; }>());
  table.add("v_lshl_or_b32",
            indexing<chained<u32, shift_left<u32>, kOr<u32>>, [](auto& a, auto& b, auto& c) { return a << b | c; }>());

  table.add("v_lshlrev_b32", indexing<shift_left_by_first<u32>, kShiftedLeft>());
  table.add("v_lshrrev_b32", indexing<shift_right_by_first<u32>, kShiftedRight>());
  table.add("v_ashrrev_i32", indexing<shift_right_by_first<i32>, kShiftedRight>());
  table.add("v_lshlrev_b64", indexing<shift_words_left, [](auto& count, auto& a) { return a.narrow() << count; }>());
  table.add("v_lshrrev_b64", hot<shift_right_by_first<u64>>());
  table.add("v_ashrrev_i64", indexing<shift_right_by_first<i64>, wide_pattern_shifted_right>());
  table.add("v_lshlrev_b16", with_source(0, Type::b16, vector<shift_left_by_first<u16>>()));
  table.add("v_lshrrev_b16", with_source(0, Type::b16, vector<shift_right_by_first<u16>>()));
  table.add("v_ashrrev_i16", with_source(0, Type::b16, vector<shift_right_by_first<i16>>()));

  table.add("v_ashr_pk_i8_i32", vector<shift_into_bytes<i8>>().with(kKeepsHalf));
  table.add("v_ashr_pk_u8_i32", vector<shift_into_bytes<u8>>().with(kKeepsHalf));

  table.add("v_bfe_u32", indexing<vector_bit_field<u32>, bit_field_of_pattern>());
  table.add("v_bfe_i32", hot<vector_bit_field<i32>>());
  table.add("v_bfi_b32", hot<[](u32 mask, u32 a, u32 b) { return (mask & a) | (~mask & b); }>());
  table.add("v_bfm_b32", vector<bit_mask<u32>>());
  table.add("v_bfrev_b32", vector<reverse_bits<u32>>());
  table.add("v_alignbit_b32", hot<align_bits>());
  table.add("v_alignbyte_b32", vector<[](u32 high, u32 low, u32 bytes) { return align_bits(high, low, 8 * bytes); }>());
  table.add("v_perm_b32", vector<permute_bytes>());
  table.add("v_bcnt_u32_b32", hot<[](u32 a, u32 b) -> u32 { return std::popcount(a) + b; }>());
  table.add("v_ffbl_b32 v_ctz_i32_b32", vector<lowest_one<u32>>());
  table.add("v_ffbh_u32 v_clz_i32_u32", vector<zeros_before_one<u32>>());
  table.add("v_ffbh_i32 v_cls_i32", vector<bits_like_sign<i32>>());
}

}  // namespace

void add_integer_operations(SemanticsTable& table) {
  add_arithmetic(table);
  add_bitwise(table);
}

}  // namespace hsarr::isa
