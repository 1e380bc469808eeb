// Operations whose result depends on other lanes, and memory accesses with a different address in each lane.

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "tests/isa/machine.h"

namespace hsarr::test {
namespace {

constexpr uint32_t kOld = 999, kZero = 0;
constexpr uint64_t kSomeLanes = 0xf0ff'7f3d'bfff'0fed;

struct Lane {
  int number;  // In its wave.
  int wave_size;
  int wave_start;
  uint64_t exec;
  bool permutes_by_halves;

  // v9 holds 1000 plus the thread's number.
  uint32_t value_of(int lane) const { return 1000 + wave_start + lane; }
  bool is_active(int lane) const { return lane >= 0 && lane < wave_size && (exec >> lane & 1) != 0; }
  uint32_t from(int lane, uint32_t otherwise) const { return is_active(lane) ? value_of(lane) : otherwise; }
  uint32_t in_quad(int member) const { return value_of(number / 4 * 4 + member); }
  int row() const { return number / 16 * 16; }
  int column() const { return number % 16; }
  int half() const { return number / 32 * 32; }
  int ahead(int by) const { return permutes_by_halves ? half() + (number + by) % 32 : (number + by) % wave_size; }
  uint32_t from_column(int column, uint32_t otherwise) const {
    return column >= 0 && column < 16 ? from(row() + column, otherwise) : otherwise;
  }
};

// What v8, which starts as kOld, must hold in an active lane. LDS and global memory hold what v9 does.
struct LaneCase {
  std::string assembly;
  std::function<uint32_t(const Lane&)> expected;
};

uint32_t bit_reversed(int lane) {
  int result = 0;
  for (int bit = 0; bit < 5; ++bit) result |= (lane >> bit & 1) << (4 - bit);
  return result;
}

#define LANE(expression) []([[maybe_unused]] const Lane& l) -> uint32_t { return expression; }

// Give all lanes their value in v5, or as a half in v7, and 2 in v6.
const std::string kInFloats = "s_mov_b64 exec, -1; v_cvt_f32_u32 v5, v9; v_mov_b32 v6, 2.0; s_mov_b64 exec, s[12:13];",
                  kInHalves = kInFloats + "s_mov_b64 exec, -1; v_cvt_f16_f32 v7.l, v5; s_mov_b64 exec, s[12:13];";
const std::string kFromFloat = "; v_cvt_u32_f32 v8, v8", kFromHalf = "; v_cvt_f32_f16 v8, v8.l" + kFromFloat;

const std::vector<LaneCase> kLaneCases = {
    {"v_mov_b32_dpp v8, v9 quad_perm:[3,0,0,1]", LANE(l.from(l.number / 4 * 4 + "3001"[l.number % 4] - '0', kOld))},
    {"v_mov_b32_dpp v8, v9 row_shl:3", LANE(l.from_column(l.column() + 3, kOld))},
    {"v_mov_b32_dpp v8, v9 row_shr:2", LANE(l.from_column(l.column() - 2, kOld))},
    {"v_mov_b32_dpp v8, v9 row_shr:2 bound_ctrl:1", LANE(l.from_column(l.column() - 2, kZero))},
    {"v_mov_b32_dpp v8, v9 row_ror:5", LANE(l.from_column((l.column() + 11) % 16, kOld))},
    {"v_mov_b32_dpp v8, v9 row_mirror", LANE(l.from_column(15 - l.column(), kOld))},
    {"v_mov_b32_dpp v8, v9 row_half_mirror", LANE(l.from(l.number / 8 * 8 + 7 - l.number % 8, kOld))},
    {"v_mov_b32_dpp v8, v9 wave_shl:1", LANE(l.from(l.number + 1, kOld))},
    {"v_mov_b32_dpp v8, v9 wave_shr:1", LANE(l.from(l.number - 1, kOld))},
    {"v_mov_b32_dpp v8, v9 wave_rol:1", LANE(l.from((l.number + 1) % 64, kOld))},
    {"v_mov_b32_dpp v8, v9 wave_ror:1", LANE(l.from((l.number + 63) % 64, kOld))},
    {"v_mov_b32_dpp v8, v9 row_bcast:15 row_mask:0xa", LANE(l.row() % 32 == 16 ? l.from(l.row() - 1, kOld) : kOld)},
    {"v_mov_b32_dpp v8, v9 row_bcast:31 row_mask:0xc", LANE(l.number >= 32 ? l.from(31, kOld) : kOld)},
    {"v_mov_b32_dpp v8, v9 row_newbcast:5", LANE(l.from_column(5, kOld))},
    {"v_mov_b32_dpp v8, v9 row_share:1", LANE(l.from_column(1, kOld))},
    {"v_mov_b32_dpp v8, v9 row_xmask:6 fi:1", LANE(l.value_of(l.number ^ 6))},
    {"v_mov_b32_dpp v8, v9 quad_perm:[0,1,2,3] bank_mask:2", LANE(l.column() / 4 == 1 ? l.value_of(l.number) : kOld)},
    {"v_mov_b32_dpp v8, v9 dpp8:[7,6,5,4,3,2,1,0]", LANE(l.from(l.number ^ 7, kZero))},
    {"v_mov_b32_dpp v8, v9 dpp8:[7,6,5,4,3,2,1,0] fi:1", LANE(l.value_of(l.number ^ 7))},
    {"v_mov_b32_dpp v9, v9 row_shr:1 bound_ctrl:1; v_mov_b32 v8, v9", LANE(l.from_column(l.column() - 1, kZero))},
    {"v_mov_b64_dpp v[10:11], v[8:9] row_newbcast:0; v_mov_b32 v8, v11", LANE(l.from_column(0, 0))},
    {"v_xor_b32_dpp v8, v9, v9 row_mirror bound_ctrl:1", LANE(l.from(l.number ^ 15, kZero) ^ l.value_of(l.number))},
    {"v_add_f32_dpp v8, -v9, |v1| row_mirror",
     LANE(l.is_active(l.number ^ 15) ? 1U << 31 | l.value_of(l.number ^ 15) : kOld)},
    {"v_add3_u32_e64_dpp v8, v9, v8, 1 row_shr:1 bound_ctrl:1", LANE(l.from_column(l.column() - 1, kZero) + kOld + 1)},

    {"v_readlane_b32 s16, v9, 33; v_mov_b32 v8, s16", LANE(l.value_of(33 % l.wave_size))},
    {"s_andn2_b64 exec, exec, 3; v_readfirstlane_b32 s16, v9; s_mov_b64 exec, s[12:13]; v_mov_b32 v8, s16",
     LANE(l.value_of(2))},
    {"v_writelane_b32 v8, 7, 2", LANE(l.number == 2 ? 7 : kOld)},
    {"v_mbcnt_lo_u32_b32 v8, exec_lo, 5; v_mbcnt_hi_u32_b32 v8, exec_hi, v8",
     LANE(5 + std::popcount(l.exec & ((uint64_t{1} << l.number) - 1)))},
    {"s_mov_b32 s16, 0x89abcdef; v_permlane16_b32 v8, v9, s16, 0x01234567", LANE(l.from(l.number ^ 15, kOld))},
    {"v_permlanex16_b32 v8, v9, 0, -1 op_sel:[1,0]", LANE(l.value_of((l.row() ^ 16) + (l.column() < 8 ? 0 : 15)))},
    {"v_permlanex16_b32 v8, v9, -1, -1 op_sel:[0,1]", LANE(l.from((l.row() ^ 16) + 15, kZero))},
    {"v_not_b32 v5, v0; v_permlane16_var_b32 v8, v9, v5", LANE(l.from(l.number ^ 15, kOld))},
    {"v_permlanex16_var_b32 v8, v9, v0 op_sel:[1,0]", LANE(l.value_of(l.number ^ 16))},
    {"v_permlane16_swap_b32 v8, v9", LANE(l.row() % 32 == 16 ? l.from(l.number - 16, kZero) : kOld)},
    {"v_permlane32_swap_b32 v9, v8", LANE(l.number < 32 ? l.from(l.number + 32, kZero) : kOld)},
    {"v_permlane64_b32 v8, v9", LANE(l.wave_size == 64 ? l.value_of(l.number ^ 32) : kOld)},

    {"ds_bpermute_b32 v8, v4, v9 offset:12", LANE(l.from(l.ahead(3), kZero))},
    {"ds_permute_b32 v8, v4, v9 offset:12", LANE(l.from(l.ahead(61), kZero))},
    {"ds_bpermute_fi_b32 v8, v4, v9 offset:12", LANE(l.value_of(l.ahead(3)))},
    {"ds_swizzle_b32 v8, v9 offset:swizzle(QUAD_PERM,1,1,3,0)",
     LANE(l.from(l.number / 4 * 4 + "1130"[l.number % 4] - '0', kZero))},
    {"ds_swizzle_b32 v8, v9 offset:swizzle(SWAP,16)", LANE(l.from(l.number ^ 16, kZero))},
    {"ds_swizzle_b32 v8, v9 offset:swizzle(BROADCAST,8,3)", LANE(l.from(l.number / 8 * 8 + 3, kZero))},
    {"ds_swizzle_b32 v8, v9 offset:0xc020", LANE(l.from(l.half() + (l.number + 1) % 32, kZero))},
    {"ds_swizzle_b32 v8, v9 offset:0xe000", LANE(l.from(l.half() + bit_reversed(l.number % 32), kZero))},

    // A quad's first three lanes have P0, P10 and P20.
    {kInFloats + "v_interp_p10_f32 v8, v5, v6, v5" + kFromFloat, LANE(2 * l.in_quad(1) + l.in_quad(0))},
    {kInFloats + "v_interp_p2_f32 v8, v5, v6, v5" + kFromFloat, LANE(2 * l.in_quad(2) + l.value_of(l.number))},
    {kInHalves + "v_interp_p10_f16_f32 v8, v7.l, v6, v7.l" + kFromFloat, LANE(2 * l.in_quad(1) + l.in_quad(0))},
    {kInHalves + "v_interp_p10_rtz_f16_f32 v8, v7.l, v6, -v7.l" + kFromFloat, LANE(2 * l.in_quad(1) - l.in_quad(0))},
    // Halves from 2,048 to 4,096 are even numbers.
    {kInHalves + "v_interp_p2_f16_f32 v8.l, v7.l, v6, v5" + kFromHalf,
     LANE(2 * std::lrint(l.in_quad(2) + l.value_of(l.number) / 2.0))},
    {kInHalves + "v_interp_p2_rtz_f16_f32 v8.l, v7.l, v6, v5" + kFromHalf,
     LANE((2 * l.in_quad(2) + l.value_of(l.number)) & ~1U)},

    // Consecutive, equal and scattered addresses take different paths.
    {"global_load_dword v8, v4, s[2:3]", LANE(l.value_of(l.number))},
    {"v_and_b32 v5, -64, v4; global_load_dword v8, v5, s[2:3]", LANE(l.value_of(l.row()))},
    {"v_xor_b32 v5, 32, v4; global_load_dword v8, v5, s[2:3]", LANE(l.value_of(l.number ^ 8))},
    {"v_and_b32 v5, 31, v0; v_lshlrev_b32 v5, 4, v5; global_load_dwordx4 v[12:15], v5, s[2:3]; v_mov_b32 v8, v14",
     LANE(1002 + l.number % 32 * 4)},
    {"global_load_ubyte v8, v0, s[2:3]", LANE((1000 + (l.wave_start + l.number) / 4) >> (l.number % 4 * 8) & 0xff)},
    {"ds_read_b32 v8, v4", LANE(l.value_of(l.number))},
    {"v_and_b32 v5, -64, v4; ds_read_b128 v[12:15], v5; v_mov_b32 v8, v15", LANE(l.value_of(l.row() + 3))},
    {"v_xor_b32 v5, 32, v4; ds_read_b32 v8, v5", LANE(l.value_of(l.number ^ 8))},
    {"v_xor_b32 v5, 4, v4; ds_write_b32 v5, v1; ds_read_b32 v8, v4",
     LANE(l.is_active(l.number ^ 1) ? 0 : l.value_of(l.number))},
    {"global_store_dword v4, v1, s[2:3]; v_xor_b32 v5, 4, v4; global_load_dword v8, v5, s[2:3]",
     LANE(l.is_active(l.number ^ 1) ? 0 : l.value_of(l.number ^ 1))},
    {"scratch_store_dword v1, v9, off; scratch_load_dword v8, v1, off", LANE(l.value_of(l.number))},
    {"global_load_dword_addtid v8, s[2:3]", LANE(1000 + l.number)},
    // The waves that run together have different scalars.
    {"v_readfirstlane_b32 s16, v9; v_xor_b32 v8, s16, v9", LANE(l.value_of(0) ^ l.value_of(l.number))},
};

void check_lanes(const Target& target, const LaneCase& lane_case, const Code& code, uint64_t exec) {
  Snapshot start{};
  start.v(8).fill(kOld);
  for (unsigned thread = 0; thread < Snapshot::kThreads; ++thread) start.v(9)[thread] = 1000 + thread;
  start.lds = start.global = start.v(9);

  Snapshot::Row expected = start.v(8);
  for (int thread = 0, size = static_cast<int>(target.wave_size); thread < int{Snapshot::kThreads}; ++thread) {
    const Lane lane{thread % size, size, thread / size * size, exec,
                    isa::is_rdna(target.gpu) && !isa::is_gfx12(target.gpu)};
    if (lane.is_active(lane.number)) expected[thread] = lane_case.expected(lane);
  }
  EXPECT_EQ(run_snippet(target, code, start, exec).v(8), expected) << target << ": " << lane_case.assembly;
}

TEST(Lanes, EachGetsTheValueThatTheManualSays) {
  std::vector<std::string> snippets;
  std::ranges::transform(kLaneCases, std::back_inserter(snippets), &LaneCase::assembly);
  std::vector<bool> ran(snippets.size());
  for (const Target& target : all_targets()) {
    const std::vector<Code> codes = assemble_each(target, snippets);
    for (size_t i = 0; i < codes.size(); ++i) {
      if (codes[i].empty()) continue;
      ran[i] = true;
      for (const uint64_t exec : {~uint64_t{0}, kSomeLanes}) check_lanes(target, kLaneCases[i], codes[i], exec);
    }
  }
  for (size_t i = 0; i < ran.size(); ++i) EXPECT_TRUE(ran[i]) << "no GPU has " << snippets[i];
}

}  // namespace
}  // namespace hsarr::test
