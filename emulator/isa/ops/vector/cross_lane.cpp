// Operations that move data between lanes, or between registers that M0 chooses.

#include <immintrin.h>

#include <utility>

#include "emulator/isa/execute/kernel.h"
#include "emulator/isa/ops/vector/vector_alu.h"

namespace hsarr::isa {
namespace {

// For an operation that touches no row but those of its operands, so that the others stay in shorthand.
template <auto Function>
void with_own_rows(const Instruction& in, Gang& gang) {
  for (const Operand& source : in.sources) {
    if (source.is_vector()) gang.file().prepare_to_read(source.index);
  }
  if (in.result.is_vector()) gang.file().prepare_to_change(in.result.index, 1);
  Function(in, gang);
}

template <auto Function>
Semantics on_own_rows(u32 traits, unsigned sources = 0) {
  Semantics operation{widest<with_own_rows<Function>>(), traits | kKnowsShorthand,
                      sources == 0 ? Type::none : Type::u32};
  std::fill_n(operation.sources.begin(), sources, Type::u32);
  return operation;
}

// Each active lane gets `value_of(lane)`, which the others are asked for too. All are read before any is written.
void assign_lanes(const Instruction& in, const Gang& gang, auto value_of) {
  Rows<1> values;
  for (unsigned first = 0, end = gang.lanes; first < end; first += kChunk) {
    HSARR_COLUMNS_ARE_INDEPENDENT
    for (unsigned lane = 0; lane < kChunk; ++lane) values[0][first + lane] = value_of(first + lane);
  }
  write_active_lanes(gang, gang.row(in.result), values[0]);
}

// Each lane takes the value of the one that `from` names among its own 64.
void gather_lanes(u32* to, const u32* values, const u32* from, size_t lanes) {
  for (size_t lane = 0; lane < lanes; ++lane) to[lane] = values[(lane & ~size_t{63}) + from[lane] % 64];
}

// No compiler finds this by itself.
[[gnu::target("avx512f")]] void gather_lanes_with_avx512(u32* to, const u32* values, const u32* from, size_t lanes) {
  for (size_t first = 0; first < lanes; first += 16) {
    const u32* const own = values + (first & ~size_t{63});
    const __m512i index = _mm512_loadu_si512(from + first);
    const __m512i low = _mm512_permutex2var_epi32(_mm512_loadu_si512(own), index, _mm512_loadu_si512(own + 16));
    const __m512i high = _mm512_permutex2var_epi32(_mm512_loadu_si512(own + 32), index, _mm512_loadu_si512(own + 48));
    _mm512_storeu_si512(to + first,
                        _mm512_mask_blend_epi32(_mm512_test_epi32_mask(index, _mm512_set1_epi32(32)), low, high));
  }
}

const auto kGatherLanes = host_vectors() == HostVectors::avx512 ? gather_lanes_with_avx512 : gather_lanes;

// Each active lane gets the value of lane `source_of(lane)`, which is in its own wave.
void assign_from_lanes(const Instruction& in, const Gang& gang, const u32* values, auto source_of) {
  Rows<2> rows;
  for (size_t first = 0, end = gang.lanes; first < end; first += kChunk) {
    HSARR_COLUMNS_ARE_INDEPENDENT
    for (size_t lane = 0; lane < kChunk; ++lane) rows[0][first + lane] = source_of(first + lane);
  }
  kGatherLanes(rows[1], values, rows[0], gang.lanes);
  write_active_lanes(gang, gang.row(in.result), rows[1]);
}

// The row of any 32-bit operand.
const u32* row_of(const Operand& operand, const Gang& gang, u32* spare) {
  if (operand.is_vector()) return gang.row(operand);
  for (unsigned first = 0; first < gang.lanes; first += kChunk) fill_chunk(spare + first, gang.read(operand, first));
  return spare;
}

unsigned chosen_lane(const Instruction& in, const Gang& gang, unsigned first) {
  return first + (gang.read(in.sources[1], first) & (gang.wave_size - 1));
}

void read_lanes(const Instruction& in, Gang& gang, auto lane_in_wave_at) {
  LaneMask by_wave;
  for (unsigned first = 0, wave = 0; first < gang.lanes; first += gang.wave_size)
    by_wave[wave++] = gang.read(in.sources[0], lane_in_wave_at(first));
  gang.write_scalar(in.result.index, by_wave);
}

void read_lane(const Instruction& in, Gang& gang) {
  read_lanes(in, gang, [&](unsigned first) { return chosen_lane(in, gang, first); });
}

void read_first_lane(const Instruction& in, Gang& gang) {
  read_lanes(in, gang, [&](unsigned first) { return first + gang.wave_of(first).first_active_lane(); });
}

void write_lane(const Instruction& in, Gang& gang) {
  for (unsigned first = 0; first < gang.lanes; first += gang.wave_size) {
    gang.row(in.result)[chosen_lane(in, gang, first)] = gang.read(in.sources[0], first);
  }
}

template <unsigned kFirstLane>
void count_lanes_below(const Instruction& in, Gang& gang) {
  Rows<2> spare;
  const u32 *masks = row_of(in.sources[0], gang, spare[0]), *addends = row_of(in.sources[1], gang, spare[1]);
  assign_lanes(in, gang, [=, last = gang.wave_size - 1](unsigned lane) {
    const u32 below = ((u64{1} << (lane & last)) - 1) >> kFirstLane;
    return std::popcount(masks[lane] & below) + addends[lane];
  });
}

// Each lane picks from its own row of sixteen, or from the neighbouring row.
template <unsigned kOtherRow, bool kEachHasSelector = false>
void permute_rows(const Instruction& in, Gang& gang) {
  const bool reads_inactive = field(in.bits, 11), zero_if_inactive = field(in.bits, 12);
  assign_lanes(in, gang, [&](unsigned lane) {
    const u32 selector = kEachHasSelector ? gang.read(in.sources[1], lane)
                                          : gang.read(in.sources[1 + lane / 8 % 2], lane) >> 4 * (lane % 8);
    const unsigned from = ((lane & ~15U) ^ kOtherRow) + selector % 16;
    if (reads_inactive || gang.is_active(from)) return gang.read(in.sources[0], from);
    return zero_if_inactive ? 0 : gang.row(in.result)[lane];
  });
}

void swap_wave_halves(const Instruction& in, Gang& gang) {
  if (gang.wave_size == 64) assign_lanes(in, gang, [&](unsigned lane) { return gang.read(in.sources[0], lane ^ 32); });
}

// The lower lanes of the source change places with the upper ones of the destination, in each 2 x kDistance.
template <unsigned kDistance>
void swap_lanes(const Instruction& in, Gang& gang) {
  if (!in.sources[0].is_vector()) throw Fault{Stop::Kind::illegal_instruction};
  u32 *lower = gang.row(in.sources[0]), *upper = gang.row(in.result);
  Rows<1> values;
  const bool reads_inactive = in.format == Format::vop3 && field(in.bits, 11);
  gang.for_each_active_lane([&](unsigned lane) {
    const unsigned from = lane ^ kDistance;
    values[0][lane] = reads_inactive || gang.is_active(from) ? ((lane & kDistance) != 0 ? lower : upper)[from] : 0;
  });
  gang.for_each_active_lane([&](unsigned lane) { ((lane & kDistance) != 0 ? upper : lower)[lane] = values[0][lane]; });
}

void swap_halves(const Instruction& in, Gang& gang) {
  if (!in.sources[0].is_vector()) throw Fault{Stop::Kind::illegal_instruction};
  gang.for_each_active_lane([&](unsigned lane) {
    const auto half = [&](const Operand& operand) { return field(gang.row(operand)[lane], operand.first_bit, 16); };
    const u32 difference = half(in.result) ^ half(in.sources[0]);
    for (const Operand* operand : {&in.result, &in.sources[0]})
      gang.row(*operand)[lane] ^= difference << operand->first_bit;
  });
}

// With zero in the inactive lanes.
const u32* active_values(const Operand& operand, const Gang& gang, u32* spare) {
  if (gang.all_active) return gang.row(operand);
  std::fill_n(spare, gang.lanes, 0);
  write_active_lanes(gang, spare, gang.row(operand));
  return spare;
}

// Gives the lane that each lane's LDS-style byte address names. Until gfx12, RDNA permutes within 32 lanes even in a
// wave of 64.
auto addressed_lanes(const Instruction& in, const Gang& gang) {
  const unsigned reach = is_rdna(in.gpu) && !is_gfx12(in.gpu) ? 31 : gang.wave_size - 1;
  return [reach, addresses = gang.row(in.sources[0]), offset = in.immediate](size_t lane) -> u32 {
    return (lane & ~reach) + ((addresses[lane] + offset) / 4 & reach);
  };
}

template <bool kReadsInactive>
void pull_from_lanes(const Instruction& in, Gang& gang) {
  Rows<1> spare;
  const u32* values = kReadsInactive ? gang.row(in.sources[1]) : active_values(in.sources[1], gang, spare[0]);
  assign_from_lanes(in, gang, values, addressed_lanes(in, gang));
}

void push_to_lanes(const Instruction& in, Gang& gang) {
  Rows<1> values{};
  const auto to = addressed_lanes(in, gang);
  gang.for_each_active_lane([&](unsigned lane) { values[0][to(lane)] = gang.row(in.sources[1])[lane]; });
  write_active_lanes(gang, gang.row(in.result), values[0]);
}

// Both lanes are counted within 32.
unsigned swizzle_source(u32 pattern, unsigned lane) {
  const u32 kept = field(pattern, 0, 5);
  if (pattern >= 0xe000) {  // The bit reversal of an FFT.
    const u32 backwards = (lane & 1) << 4 | (lane & 2) << 2 | (lane & 4) | (lane & 8) >> 2 | lane >> 4;
    return backwards >> std::popcount(kept) | (lane & kept);
  }
  if (pattern >= 0xc000) {
    const u32 count = field(pattern, 5, 5);
    return (lane & kept) | ((field(pattern, 10) ? lane - count : lane + count) & ~kept & 31);
  }
  if (pattern >= 0x8000) return (lane & ~3U) + field(pattern, 2 * (lane % 4), 2);
  return ((lane & kept) | field(pattern, 5, 5)) ^ field(pattern, 10, 5);
}

void swizzle(const Instruction& in, Gang& gang) {
  Rows<1> spare;
  const u32* values = active_values(in.sources[0], gang, spare[0]);
  std::array<u32, kChunk> sources;
  for (unsigned lane = 0; lane < kChunk; ++lane) sources[lane] = swizzle_source(in.immediate, lane);
  assign_from_lanes(in, gang, values, [&](size_t lane) { return (lane & ~31U) + sources[lane % kChunk]; });
}

// How far M0 displaces an operand.
enum class Displacement : u8 { none, whole, low_part, high_part };

u64 displaced(const Operand& operand, Displacement displacement, u32 m0) {
  const std::array<u64, 4> distances = {0, m0, field(m0, 0, 10), field(m0, 16, 10)};
  return operand.index + distances[static_cast<size_t>(displacement)];
}

// Beyond the wave's registers, a source is v0 and a destination cancels the instruction.
template <Displacement kSource, Displacement kResult, bool kSwaps = false>
Semantics move_relative() {
  const Handler execute = [](const Instruction& in, Gang& gang) {
    const unsigned allocated = gang.kernel().allocated_vectors;
    gang.for_each_active_lane([&](unsigned lane) {
      const u32 m0 = gang.wave_of(lane).scalars[kM0];
      const u64 from = displaced(in.sources[0], kSource, m0), to = displaced(in.result, kResult, m0);
      if (to >= allocated || (kSwaps && from >= allocated)) return;
      Operand source = in.sources[0];
      if (kSource != Displacement::none && source.is_vector()) source.index = from < allocated ? from : 0;
      const u32 old = std::exchange(gang.row(to)[lane], gang.read(source, lane));
      if (kSwaps && source.is_vector()) gang.row(source)[lane] = old;
    });
  };
  const u32 source = kSource == Displacement::none ? 0 : u32{kRelativeSource};
  const u32 result = kResult == Displacement::none ? 0 : u32{kRelativeResult};
  return {execute, source | result, Type::u32, {Type::u32}};
}

}  // namespace

void add_cross_lane_operations(SemanticsTable& table) {
  constexpr Type kWord = Type::u32;
  table.add("v_readlane_b32", on_own_rows<read_lane>(kScalarResult | kCrossesLanes, 2));
  table.add("v_readfirstlane_b32", on_own_rows<read_first_lane>(kScalarResult | kCrossesLanes, 1));
  table.add("v_writelane_b32", on_own_rows<write_lane>(kCrossesLanes, 2));
  table.add("v_mbcnt_lo_u32_b32", on_own_rows<count_lanes_below<0>>(0, 2));
  table.add("v_mbcnt_hi_u32_b32", on_own_rows<count_lanes_below<32>>(0, 2));
  table.add("v_permlane16_b32", on_own_rows<permute_rows<0>>(kCrossesLanes, 3));
  table.add("v_permlanex16_b32", on_own_rows<permute_rows<16>>(kCrossesLanes, 3));
  table.add("v_permlane16_var_b32", {permute_rows<0, true>, kCrossesLanes, kWord, {kWord, kWord}});
  table.add("v_permlanex16_var_b32", {permute_rows<16, true>, kCrossesLanes, kWord, {kWord, kWord}});
  table.add("v_permlane16_swap_b32", {swap_lanes<16>, kCrossesLanes, kWord, {kWord}});
  table.add("v_permlane32_swap_b32", {swap_lanes<32>, kCrossesLanes, kWord, {kWord}});
  table.add("v_swap_b16", {swap_halves, 0, Type::b16, {Type::b16}});
  table.add("v_permlane64_b32", {swap_wave_halves, kCrossesLanes, kWord, {kWord}});
  table.add("ds_bpermute_b32", on_own_rows<pull_from_lanes<false>>(kCrossesLanes));
  table.add("ds_bpermute_fi_b32", on_own_rows<pull_from_lanes<true>>(kCrossesLanes));
  table.add("ds_permute_b32", {push_to_lanes, kCrossesLanes});
  table.add("ds_swizzle_b32", on_own_rows<swizzle>(kCrossesLanes));

  using enum Displacement;
  table.add("v_movrels_b32", move_relative<whole, none>());
  table.add("v_movreld_b32", move_relative<none, whole>());
  table.add("v_movrelsd_b32", move_relative<whole, whole>());
  table.add("v_movrelsd_2_b32", move_relative<low_part, high_part>());
  table.add("v_swap_b32", move_relative<none, none, true>());
  table.add("v_swaprel_b32", move_relative<low_part, high_part, true>());
}

}  // namespace hsarr::isa
