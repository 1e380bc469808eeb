// Patterns, repeated chunks, lockstep and convoys must change nothing but speed. A launch with checks uses none of
// them, so random programs are run both ways.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "tests/isa/machine.h"

namespace hsarr::test {
namespace {

// $v is a vector register, $p a pair and $q four; $s and $w are one and two scalars; $x and $y are any 32-bit and
// 64-bit source; $n is a small number, $k an awkward one, and $m a lane mask. A target ignores the forms that it lacks.
const std::vector<std::string> kArithmeticForms = {
    "v_mov_b32 $v, $k",
    "v_mov_b32 $v, $x",
    "v_mov_b64 $p, $y",
    "v_pk_mov_b32 $p, $p, $p op_sel:[1,0]",
    "v_add_u32 $v, $k, $v",
    "v_add_nc_u32 $v, $k, $v",
    "v_add_u32 $v, $x, $v clamp",
    "v_sub_u32 $v, $v, $x",
    "v_sub_nc_u32 $v, $v, $x",
    "v_subrev_u32 $v, $x, $v",
    "v_add3_u32 $v, $v, $x, $v",
    "v_add_co_u32 $v, $m, $x, $v; v_addc_co_u32 $v, vcc, $v, $v, $m",
    "v_add_co_u32 $v, $m, $x, $v; v_add_co_ci_u32 $v, $m, $x, $v, $m",
    "v_sub_co_u32 $v, $m, $v, $x; v_subb_co_u32 $v, $m, $v, $n, $m",
    "v_subrev_co_u32 $v, $m, $x, $v; v_subbrev_co_u32 $v, $m, $n, $v, $m",
    "v_mul_lo_u32 $v, $v, $x",
    "v_mul_u32_u24 $v, $k, $v",
    "v_mad_i32_i24 $v, $x, $v, $v",
    "v_mad_u64_u32 $p, $m, $v, $x, $p",
    "v_mad_i64_i32 $p, $m, $x, $v, 0",
    "v_lshlrev_b32 $v, $x, $v",
    "v_lshrrev_b32 $v, $x, $v",
    "v_ashrrev_i32 $v, $n, $v",
    "v_lshlrev_b64 $p, $n, $y",
    "v_ashrrev_i64 $p, $n, $p",
    "v_mov_b32 v4, $k; v_ashrrev_i64 $p, $n, v[4:5]",
    "v_lshl_add_u32 $v, $v, $n, $x",
    "v_add_lshl_u32 $v, $v, $x, $n",
    "v_lshl_add_u64 $p, $p, $n, $y",
    "v_and_b32 $v, $k, $v",
    "v_or_b32 $v, $x, $v",
    "v_or3_b32 $v, $n, $v, $x",
    "v_and_or_b32 $v, $v, $n, $x",
    "v_lshl_or_b32 $v, $x, $n, $v",
    "v_bfe_u32 $v, $v, $n, $n",
    "v_cndmask_b32 $v, $v, $v, $m",
    "v_cmp_lt_i32 $m, $v, $x",
    "v_cmp_ge_u32 $m, $x, $v",
    "v_cmp_eq_u32 $m, $x, $v",
    "v_cmp_gt_i64 $m, $y, $p",
    "v_cmp_le_u64 $m, $p, $y",
    // The lanes lie on both sides of a limit.
    "s_mov_b32 s7, $k; v_add3_u32 v3, v15, s7, 0; v_cmp_lt_i32 $m, v3, $n",
    "s_mov_b32 s7, $k; v_add3_u32 v3, v15, s7, 0; v_mad_i32_i24 $v, v3, $n, 0",
    "s_mov_b32 s7, $k; v_add3_u32 v3, v15, s7, 0; v_mad_i64_i32 $p, $m, v3, $n, 0",
    // These have no rule, or know nothing of shorthand.
    "v_xor_b32 $v, $v, $v",
    "v_fma_f32 $v, $v, -$v, $v",
    "v_fmac_f32 $v, $v, $v",
    "v_add_f64 $p, $p, $p",
    "v_add_f16 $v, $v, $v",
    "v_mov_b32_dpp $v, $v row_bcast:31",
    "v_mov_b32_dpp $v, $v row_shr:1",
    "v_readfirstlane_b32 $s, $v",
    "v_swap_b32 $v, $v",
    "s_add_u32 $s, $s, $k",
    "s_mul_i32 $s, s2, $k",  // The workgroup's number.
    "s_lshl_b32 $s, s2, $n",
    "s_mul_i32 $s, s2, s2",
    // Lanes and waves part.
    "v_cmpx_gt_u32 $k, v15",
    "v_cmpx_ne_u32 vcc, $k, $v",
    "s_mov_b32 exec_lo, $k",
    "s_mov_b64 exec, -1",
    "s_mov_b64 exec, -1; s_barrier",
    "s_cmp_eq_u32 s2, 2; s_cbranch_scc1 1; v_or_b32 $v, $v, $v",
    "v_cmp_gt_u32 $c, 64, v15; s_cbranch_vccz 1; v_or_b32 $v, $v, $v",
};

// Each follows one of kAddressForms, which sets v6.
const std::vector<std::string> kMemoryForms = {
    "ds_read_b32 $v, v6 offset:$n",
    "ds_read_i8 $v, v6 offset:3841",
    "ds_read_u16 $v, v6",
    "ds_read_u16_d16_hi $v, v6",
    "ds_read_b64 $p, v6 offset:2056",
    "ds_read_b96 v[4:6], v6",
    "ds_read_b128 $q, v6",
    "ds_read2_b32 $p, v6 offset0:$n offset1:255",
    "ds_read2st64_b64 $q, v6 offset1:$n",
    "ds_write_b8 v6, $v",
    "ds_write_b32 v6, $v offset:3072",
    "ds_write_b128 v6, $q",
    "ds_write2_b32 v6, $v, $v offset1:$n",
    "ds_add_rtn_u32 $v, v6, $v",
    "global_load_dword $v, v6, s[0:1]",
    "global_load_dword $v, v6, s[0:1] offset:-$n",
    "global_load_sshort $v, v6, s[0:1] offset:$n",
    "global_load_dwordx4 $q, v6, s[0:1]",
    "global_store_short v6, $v, s[0:1]",
    "global_store_dwordx2 v6, $p, s[0:1]",
    "global_load_dword $v, v6, s[24:25]",
    "global_store_dword v6, $v, s[24:25]",
    // Workgroups meet in memory. v12 leads each lane to the word after the last one's.
    "global_store_dword v12, $v, s[0:1] offset:1024",
    "global_store_short_d16_hi v12, $v, s[24:25] offset:$n",
    "global_load_dword v1, v12, s[24:25] offset:-1024; global_store_dword v12, v7, s[24:25]",
    "global_store_dword v12, v7, s[24:25] offset:$n; global_load_dword $v, v12, s[24:25]",
    "global_store_dword v12, v7, s[24:25]; s_load_dword $s, s[0:1], 1024",
    "global_store_dword v12, v7, s[24:25]; global_store_dword v12, v3, s[24:25] offset:1024",
    "s_mov_b32 exec_lo, $k; global_store_dwordx3 v12, v[2:4], s[24:25]; global_load_dword $v, v12, s[24:25]",
    "v_mov_b32 v7, s1; global_load_dwordx2 $p, v[6:7], off",
    "v_mov_b32 v7, s1; flat_store_dword v[6:7], $v",
    "v_and_b32 v7, 1, v15; v_or_b32 v7, s1, v7; flat_load_dword $v, v[6:7]",
    "v_mov_b32 v7, 0x10000; flat_load_dword $v, v[6:7]",
    "scratch_store_dword v6, $v, off; scratch_load_dword $v, v6, off",
    "buffer_load_dwordx2 $p, v6, s[20:23], 0 offen",
    "buffer_store_dword $v, v6, s[20:23], 0 offen",
};
const std::vector<std::string> kAddressForms = {
    "v_lshlrev_b32 v6, $e, v15",
    "v_lshlrev_b32 v6, $e, v13",
    "v_lshlrev_b32 v6, $e, v14",
    "v_lshl_add_u32 v6, v13, 6, v14",
    "v_mad_u32_u24 v6, v15, $n, $n",
    "v_and_b32 v6, 0xffc, $v",
    "s_mov_b32 s7, 0x3f01; v_lshl_add_u32 v6, v15, $e, s7",  // Up to the end of the mapping, and past it.
    "v_mov_b32 v6, $k",
};

class Writer {
 public:
  explicit Writer(const Target& target) : is_wave32_(target.wave_size == 32) {}

  template <typename T>
  const T& any_of(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }

  std::string snippet() {
    std::string text = random_() % 4 != 0 ? any_of(kArithmeticForms) : any_of(kAddressForms) + ";";
    if (text.ends_with(';')) text += any_of(kMemoryForms);
    for (size_t at = 0; (at = text.find('$')) != std::string::npos;) text.replace(at, 2, operand(text[at + 1]));
    return text;
  }

 private:
  std::string operand(char kind) {
    const auto registers = [&](char file, unsigned first, unsigned count) {
      first += random_() % (8 / count) * count;
      return count == 1 ? fmt::format("{}{}", file, first) : fmt::format("{}[{}:{}]", file, first, first + count - 1);
    };
    // clang-format off
    switch (kind) {
      case 'v': return registers('v', 0, 1);
      case 'p': return registers('v', 0, 2);
      case 'q': return registers('v', 0, 4);
      case 's': return registers('s', 8, 1);
      case 'w': return registers('s', 8, 2);
      case 'x': return any_of<std::string>({"$v", "$s", "$n"});
      case 'y': return any_of<std::string>({"$p", "$w"});
      case 'c': return is_wave32_ ? "vcc_lo" : "vcc";
      case 'm': return any_of<std::string>({"$c", "$c", is_wave32_ ? "$s" : "$w"});
      case 'e': return std::to_string(random_() % 5);
      case 'n': return std::to_string(any_of<int>({0, 1, 2, 3, 4, 5, 8, 10, 16, 23, 24, 30, 31, 32, 33, 63}));
      default: return std::to_string(any_of<uint32_t>({0, 15, 64, 255, 256, 0x3ff, 0x7fff80, 0xffff80, 0x7fffff00,
                                                       0x7fffff80, 0x80000000, 0xffffff00, 0xffffff80, 0xffffffff}));
    }
    // clang-format on
  }

  bool is_wave32_;
  std::mt19937 random_{1};
};

constexpr size_t kDataBytes = 0x4000, kDumpedRows = 20, kRowBytes = 4096;

// v13 and v14 get the thread's x and y, and v15 its number. The data starts with the width of the workgroup, and each
// workgroup has a part of it at s[24:25].
const std::string kPrologue = R"(
    s_lshl_b32 s24, s2, 10; s_addk_i32 s24, 1024; s_mov_b32 s25, s1
    s_load_dword s6, s[0:1], 0; s_mov_b64 s[20:21], s[0:1]; s_mov_b32 s22, 2048; s_mov_b32 s23, 0x30027000
    v_and_b32 v13, 0x3ff, v0; v_bfe_u32 v14, v0, 10, 10; v_or_b32 v14, v1, v14; v_mad_u32_u24 v15, v14, s6, v13
    v_lshlrev_b32 v12, 2, v15; global_load_dword v11, v12, s[0:1]; v_xor_b32 v11, s2, v11
    ds_write_b32 v12, v11; s_barrier; v_mov_b32 v3, s2; v_lshl_add_u32 v7, s2, 6, v15
    s_mov_b64 s[18:19], exec; v_mov_b32 v0, v15; v_mov_b32 v2, v13; v_mov_b32 v4, v14; v_lshlrev_b32 v5, 20, v15
    s_mov_b32 s8, 0xffffff80; s_mov_b32 s10, 0x7fffff80; s_mov_b32 s11, -1; s_mov_b32 s12, 255; s_mov_b32 s14, 256)";

std::string epilogue() {
  std::string text = "s_mov_b32 s16, exec_lo; s_mov_b64 exec, s[18:19]; s_barrier; ds_read_b32 v10, v12;";
  text += "s_add_u32 s1, s1, 2; s_lshl_b32 s0, s2, 8;";  // In the third mapping.
  size_t row = 0;
  const auto dump = [&](const std::string& value) {
    text += fmt::format("v_mov_b32 v11, {}; v_or_b32 v9, {}, v12; global_store_dword v9, v11, s[0:1];", value,
                        kRowBytes * row++);
  };
  for (unsigned i = 0; i < 8; ++i) dump(fmt::format("v{}", i));
  for (unsigned i = 8; i <= 16; ++i) dump(fmt::format("s{}", i));
  for (const char* value : {"vcc_lo", "vcc_hi", "v10"}) dump(value);
  return text + "s_endpgm";
}

struct Outcome {
  std::vector<uint32_t> data, dump;
  std::tuple<uint64_t, uint32_t, uint64_t> fault;  // Instruction, thread and address.
  bool operator==(const Outcome&) const = default;
};

Outcome run_program(const Target& target, const Code& code, std::array<uint32_t, 3> size, uint32_t workgroups,
                    bool plainly) {
  Outcome outcome{std::vector<uint32_t>(kDataBytes / 4), std::vector<uint32_t>(kDumpedRows * kRowBytes / 4), {}};
  std::ranges::generate(outcome.data, std::minstd_rand());
  outcome.data[0] = size[0];
  std::vector<uint32_t> next_door(kDataBytes / 4, 7);
  Machine machine;
  const uint64_t data = machine.map(outcome.data);
  machine.map(next_door);
  machine.map(outcome.dump);
  isa::Launch launch = machine.load(target, code);
  launch.kernarg_address = data;
  launch.grid = launch.workgroup = size;
  launch.grid[0] *= workgroups;
  launch.group_segment_size = 4096;
  launch.private_segment_size = 16;
  // Checks run the plain way, and must change nothing.
  const Checking checking(launch, machine, plainly ? Checking::all() : isa::Checks(), {{data, kDataBytes}},
                          {{isa::Transfer::Kind::fresh, {data + 64, kDataBytes / 2}}});
  isa::Dispatch dispatch(launch, machine);
  run_to_end(dispatch);
  outcome.fault = {dispatch.stop().place.pc, dispatch.stop().place.thread, dispatch.stop().address};
  return outcome;
}

void compare_random_programs(const Target& target, const std::vector<std::array<uint32_t, 3>>& sizes,
                             uint32_t workgroups) {
  constexpr int kSnippets = 3000, kPrograms = 3000, kLength = 6;
  Writer writer(target);
  std::vector<std::string> snippets(kSnippets);
  std::ranges::generate(snippets, [&] { return writer.snippet(); });
  const std::vector<Code> codes = assemble_each(target, snippets);
  std::vector<size_t> usable;
  for (size_t i = 0; i < codes.size(); ++i) {
    if (!codes[i].empty()) usable.push_back(i);
  }
  const Code start = assemble(target, kPrologue), end = assemble(target, epilogue());

  int finished = 0;
  for (int program = 0; program < kPrograms; ++program) {
    Code code = start;
    std::string text;
    for (int i = 0; i < kLength; ++i) {
      const size_t chosen = writer.any_of(usable);
      code.insert(code.end(), codes[chosen].begin(), codes[chosen].end());
      text += snippets[chosen] + "\n";
    }
    code.insert(code.end(), end.begin(), end.end());
    const auto size = writer.any_of(sizes);
    const Outcome plain = run_program(target, code, size, workgroups, true);
    ASSERT_TRUE(run_program(target, code, size, workgroups, false) == plain) << size[0] << " by " << size[1] << ":\n"
                                                                             << text;
    finished += std::get<0>(plain.fault) == 0 ? 1 : 0;
  }
  EXPECT_GT(finished, kPrograms / 2);
  EXPECT_LT(finished, kPrograms);
}

class Shorthand : public testing::TestWithParam<Target> {};

TEST_P(Shorthand, ChangesNoRegisterMemoryOrFault) {
  compare_random_programs(
      GetParam(),
      {{256, 1, 1}, {16, 16, 1}, {8, 8, 1}, {32, 16, 1}, {4, 32, 1}, {192, 1, 1}, {32, 1, 1}, {300, 1, 1}, {24, 8, 1}},
      1);
}

TEST_P(Shorthand, LeavesWorkgroupsThatRaceInTheirOrder) {
  const uint32_t wave = GetParam().wave_size;
  compare_random_programs(GetParam(), {{wave, 1, 1}, {8, wave / 8, 1}}, 256 / wave + 1);
}

INSTANTIATE_TEST_SUITE_P(On, Shorthand,
                         testing::Values(Target{Processor::gfx900}, Target{Processor::gfx942},
                                         Target{Processor::gfx1030, 32}, Target{Processor::gfx1100}),
                         [](const auto& test) { return test.param.name(); });

}  // namespace
}  // namespace hsarr::test
