// The checks inside kernels, on assembly code: each flaw, and the nearest code that has none.

#include <gmock/gmock.h>

#include "emulator/isa/decode/opcodes.h"
#include "tests/isa/machine.h"

namespace hsarr::test {
namespace {

using isa::Check;
using isa::Transfer;
using testing::ElementsAre;
using testing::IsEmpty;
using Kinds = std::vector<isa::Flaw::Kind>;
using enum isa::Flaw::Kind;

// Kernels start with the arguments a and b in s[8:9] and s[10:11], and four times the thread's number in v8. The two
// buffers are neighbours, of kSize bytes each. s2 is the workgroup's number.
class Checks : public testing::Test {
 protected:
  static constexpr uint64_t kSize = 4096;

  Kinds run(Check check, const std::string& text) {
    const std::string start =
        "s_load_dwordx4 s[8:11], s[0:1], 0; v_lshlrev_b32 v8, 2, v0;" +
        std::string(isa::is_gfx12(target.gpu) ? "s_mov_b32 s2, ttmp9; s_wait_kmcnt 0;" : "s_waitcnt lgkmcnt(0);");
    isa::Launch launch = machine.load(target, assemble(target, start + text + "; s_endpgm"));
    launch.kernarg_address = kernargs;
    launch.workgroup[0] = threads;
    launch.grid[0] = workgroups * threads;
    launch.group_segment_size = 1000;
    launch.private_segment_size = 16;
    Checking checking(launch, machine, {check}, buffers, before, after);
    isa::Dispatch dispatch(launch, machine);
    EXPECT_EQ(run_to_end(dispatch), isa::Dispatch::State::finished);
    flaws = checking.end();
    Kinds kinds;
    for (const isa::Flaw& flaw : flaws) kinds.push_back(flaw.kind);
    std::ranges::fill(words, 0);
    return kinds;
  }

  Machine machine;
  std::vector<uint32_t> words = std::vector<uint32_t>(kSize);
  const uint64_t a = machine.map(words), b = a + kSize;
  std::vector<uint64_t> arguments{a, b};
  const uint64_t kernargs = machine.map(arguments);
  std::vector<isa::Allocation> buffers{{a, kSize}, {b, kSize}, {kernargs, 16}};
  std::vector<Transfer> before, after;
  Target target{Processor::gfx90a};
  uint32_t threads = 64, workgroups = 1;
  std::vector<isa::Flaw> flaws;
};

struct Bounds : Checks {
  Kinds found(const std::string& text) { return run(Check::bounds, text); }
};

TEST_F(Bounds, HoldAnAddressToTheBufferOfItsPointer) {
  EXPECT_THAT(found("global_store_dword v8, v0, s[8:9] offset:3840"), IsEmpty());
  ASSERT_THAT(found("global_store_dword v8, v0, s[8:9] offset:3841"), ElementsAre(outside_buffer));
  EXPECT_EQ(flaws[0].party.place.thread, 63U);
  EXPECT_EQ(flaws[0].pointer->kernarg_offset, 0U);
  const std::string indexed = "v_mov_b32 v3, s11; v_add_co_u32 v2, vcc, s10, v8; v_addc_co_u32 v3, vcc, 0, v3, vcc;";
  EXPECT_THAT(found(indexed + "global_load_dword v1, v[2:3], off"), IsEmpty());
  EXPECT_THAT(found(indexed + "global_load_dword v1, v[2:3], off offset:-4"), ElementsAre(outside_buffer));
}

TEST_F(Bounds, LetEndPointersAndDifferencesPass) {
  EXPECT_THAT(found("global_load_dword v1, v8, s[10:11] offset:-256"), IsEmpty());
  EXPECT_THAT(found("s_sub_u32 s12, s10, s8; s_subb_u32 s13, s11, s9; s_add_u32 s12, s12, s8; s_addc_u32 s13, s13, s9;"
                    "global_load_dword v1, v8, s[12:13]"),
              IsEmpty());
}

TEST_F(Bounds, FollowPointersThroughMemoryAndSpills) {
  const std::string past_end = "global_load_dword v1, v[2:3], off offset:4095";
  EXPECT_THAT(
      found("v_writelane_b32 v9, s9, 3; v_readlane_b32 s13, v9, 3; v_mov_b32 v2, s8; v_mov_b32 v3, s13;" + past_end),
      ElementsAre(outside_buffer));
  EXPECT_THAT(
      found("v_mov_b32 v4, s8; v_mov_b32 v5, s9; v_mov_b32 v6, 0; ds_write_b64 v6, v[4:5]; ds_read_b64 v[2:3], v6;" +
            past_end),
      ElementsAre(outside_buffer));
}

TEST_F(Bounds, KnowWhenABufferWasFreed) {
  buffers[0].end = 1;
  EXPECT_THAT(found("global_load_dword v1, v8, s[8:9]"), ElementsAre(freed_buffer));
  buffers[0].end = 2;
  EXPECT_THAT(found("global_load_dword v1, v8, s[8:9]"), IsEmpty());
}

TEST_F(Bounds, TakeTheSizesThatTheLaunchAskedFor) {
  EXPECT_THAT(found("ds_write_b32 v8, v0 offset:744; scratch_store_dword off, v0, s2 offset:12"), IsEmpty());
  ASSERT_THAT(found("ds_write_b32 v8, v0 offset:748; scratch_store_dword off, v0, s2 offset:16"),
              ElementsAre(outside_segment, outside_segment));
  EXPECT_EQ(flaws[0].limit, 1000U);
  EXPECT_EQ(flaws[1].count, 64U);
}

// Nothing has written a, and b is read back. v1 is loaded from a.
struct Unwritten : Checks {
  Kinds found(const std::string& text) {
    before = {{Transfer::Kind::fresh, {a, kSize}}};
    after = {{Transfer::Kind::read_back, {b, kSize}}};
    return run(Check::uninit, "global_load_dword v1, v8, s[8:9];" + text);
  }
  const std::string store = "; global_store_dword v8, v2, s[10:11]";
};

TEST_F(Unwritten, ValuesCountOnlyOnceTheyMatter) {
  EXPECT_THAT(found("v_add_f32 v2, 1.0, v1; global_store_dword v8, v2, s[8:9]"), IsEmpty());
  ASSERT_THAT(found("v_add_f32 v2, 1.0, v1" + store), ElementsAre(unwritten_result));
  EXPECT_EQ(flaws[0].party.place.operation, "global_load_dword");
  EXPECT_THAT(found("v_mov_b32 v2, v1" + store), ElementsAre(unwritten_result));
  EXPECT_THAT(found("global_load_dword v2, v1, s[10:11]"), ElementsAre(unwritten_address));
  EXPECT_THAT(found("v_cmp_eq_u32 vcc, 42, v1; s_and_saveexec_b64 s[12:13], vcc"), ElementsAre(unwritten_branch));
  EXPECT_THAT(found("s_load_dword s12, s[8:9], 0; s_cmp_eq_u32 s12, 7; s_cbranch_scc1 1; s_nop 0"),
              ElementsAre(unwritten_branch));
}

TEST_F(Unwritten, BitsThatAreMaskedOffDoNotCount) {
  EXPECT_THAT(found("v_lshl_or_b32 v2, v1, 16, v0; v_add_u32 v2, 5, v2; v_and_b32 v2, 0xffff, v2" + store), IsEmpty());
  EXPECT_THAT(found("v_cmp_gt_u32 vcc, 64, v0; v_cndmask_b32 v2, v1, v0, vcc" + store), IsEmpty());
  EXPECT_THAT(found("v_cmp_gt_u32 vcc, 63, v0; v_cndmask_b32 v2, v1, v0, vcc" + store), ElementsAre(unwritten_result));
  EXPECT_THAT(found("v_mul_f32 v2, 0, v1" + store), ElementsAre(unwritten_result)) << "it may be a NaN";
}

TEST_F(Unwritten, PaddingMayBeCopied) {
  const std::string pairs = "v_lshlrev_b32 v9, 3, v0;";
  EXPECT_THAT(found(pairs + "global_store_dwordx2 v9, v[0:1], s[10:11]"), IsEmpty());
  EXPECT_THAT(found(pairs + "global_store_dword v9, v1, s[10:11] offset:4"), IsEmpty());
  EXPECT_THAT(found(pairs + "v_add_u32 v1, 1, v1; global_store_dwordx2 v9, v[0:1], s[10:11]"),
              ElementsAre(unwritten_result));
}

TEST_F(Unwritten, LdsPrivateMemoryAndRegistersStartSo) {
  EXPECT_THAT(found("ds_write_b32 v8, v0; ds_read_b32 v2, v8" + store), IsEmpty());
  for (const auto& [text, space] : {std::pair("ds_write_b32 v8, v0; ds_read_b32 v2, v8 offset:4", isa::Space::lds),
                                    std::pair("scratch_load_dword v2, off, s2", isa::Space::private_memory),
                                    std::pair("v_add_u32 v2, v30, v0", isa::Space::registers),
                                    std::pair("v_add_u32 v2, s40, v0", isa::Space::registers)}) {
    ASSERT_THAT(found(text + store), ElementsAre(unwritten_result)) << text;
    EXPECT_EQ(flaws[0].space, space) << text;
  }
  EXPECT_THAT(found("v_cmpx_lt_u32 vcc, 9, v30; global_load_dword v30, v8, s[10:11]"), ElementsAre(unwritten_branch));
}

TEST_F(Unwritten, ValuesGoThroughLanesAndMatrices) {
  EXPECT_THAT(found("v_mov_b32 v2, v0; v_mov_b32_dpp v2, v1 row_shr:1" + store), ElementsAre(unwritten_result));
  EXPECT_THAT(found("ds_bpermute_b32 v2, v8, v1" + store), ElementsAre(unwritten_result));
  EXPECT_THAT(found("v_mfma_f32_4x4x1f32 v[2:5], v0, v1, 0" + store), ElementsAre(unwritten_result));
  EXPECT_THAT(found("v_mfma_f32_4x4x1f32 v[2:5], v0, v0, 0" + store), IsEmpty());
}

struct Races : Checks {
  Kinds found(const std::string& text) { return run(Check::races, text); }

  // Workgroup 0 stores to b and then sets a flag in a. The other waits for that, and reads b.
  Kinds handed_over(const std::string& release, const std::string& acquire, const std::string& flag_load = "glc") {
    workgroups = 2;
    return found(
        "v_mov_b32 v3, 0; v_mov_b32 v4, 1; s_cmp_eq_u32 s2, 0; s_cbranch_scc0 reader; global_store_dword v8, v0, "
        "s[10:11];" +
        release + "; global_atomic_add v3, v4, s[8:9]; s_endpgm; reader: global_load_dword v1, v3, s[8:9] " +
        flag_load + "; s_waitcnt vmcnt(0); v_cmp_eq_u32 vcc, 0, v1; s_cbranch_vccnz reader;" + acquire +
        "; global_load_dword v1, v8, s[10:11]");
  }
};

TEST_F(Races, BetweenWavesNeedABarrier) {
  threads = 128;
  const std::string write = "ds_write_b32 v8, v0; s_waitcnt lgkmcnt(0);",
                    read = "v_xor_b32 v9, 256, v8; ds_read_b32 v1, v9;";
  EXPECT_THAT(found(write + "s_barrier;" + read + "s_barrier;" + write), IsEmpty());
  EXPECT_THAT(found(write + read), ElementsAre(race));
  EXPECT_THAT(found("ds_write_b32 v8, v0; s_barrier;" + read), ElementsAre(not_waited_for));
  EXPECT_THAT(found(write + "s_barrier;" + read + write), ElementsAre(race)) << "though it stores the same again";
  EXPECT_THAT(found(write + "v_xor_b32 v9, 4, v8; ds_read_b32 v1, v9"), IsEmpty()) << "a wave's lanes are in step";
}

TEST_F(Races, AcrossASplitBarrierNeedTheSignalAfterAndTheWaitBefore) {
  target = {Processor::gfx1201, 32};
  const std::string write = "ds_store_b32 v8, v0; s_wait_dscnt 0;", signal = "s_barrier_signal -1;",
                    wait = "s_barrier_wait -1;", read = "v_xor_b32 v9, 128, v8; ds_load_b32 v1, v9;";
  EXPECT_THAT(found(write + signal + "v_nop;" + wait + read), IsEmpty());
  EXPECT_THAT(found(signal + write + wait + read), ElementsAre(race));
  EXPECT_THAT(found(write + signal + read + wait), ElementsAre(race));
  EXPECT_THAT(found("ds_store_b32 v8, v0;" + signal + "s_wait_dscnt 0;" + wait + read), ElementsAre(not_waited_for));
}

TEST_F(Races, AreByTheByte) {
  threads = 128;
  const std::string interleaved =
      "v_and_b32 v9, 252, v8; v_lshrrev_b32 v10, 6, v0; v_add_u32 v9, v9, v10; ds_write_b8 v9, v0;";
  EXPECT_THAT(found(interleaved + "ds_read_u8 v1, v9"), IsEmpty());
  EXPECT_THAT(found(interleaved + "ds_read_u16 v1, v9"), ElementsAre(race));
}

TEST_F(Races, OfStoresNeedDifferentValues) {
  threads = 128;
  workgroups = 2;
  EXPECT_THAT(found("v_mov_b32 v9, 0; v_mov_b32 v1, 7; global_store_dword v9, v1, s[8:9]"), IsEmpty());
  EXPECT_THAT(found("v_mov_b32 v1, s2; global_store_dword v8, v1, s[8:9]"), ElementsAre(race));
  EXPECT_THAT(found("v_and_b32 v9, -8, v8; ds_write_b32 v9, v0"), ElementsAre(lanes_collide));
}

TEST_F(Races, SpareAtomicsButNotWhatReadsThemTooSoon) {
  threads = 128;
  const std::string count = "v_mov_b32 v9, 0; ds_add_u32 v9, v0; s_waitcnt lgkmcnt(0);";
  EXPECT_THAT(found(count + "s_barrier; ds_read_b32 v1, v9"), IsEmpty());
  EXPECT_THAT(found(count + "ds_read_b32 v1, v9"), ElementsAre(race));
  EXPECT_THAT(found("ds_write_b32 v8, v0;" + count), ElementsAre(race));
}

TEST_F(Races, BetweenWorkgroupsNeedAReleaseAndAnAcquire) {
  EXPECT_THAT(handed_over("s_waitcnt vmcnt(0)", "buffer_wbinvl1_vol"), IsEmpty());
  EXPECT_THAT(handed_over("", "buffer_wbinvl1_vol"), ElementsAre(not_released));
  EXPECT_THAT(handed_over("s_waitcnt vmcnt(0)", ""), ElementsAre(not_acquired));
  target = {Processor::gfx942};
  EXPECT_THAT(handed_over("buffer_wbl2 sc1; s_waitcnt vmcnt(0)", "buffer_inv sc1", "sc1"), IsEmpty());
  EXPECT_THAT(handed_over("s_waitcnt vmcnt(0)", "buffer_inv sc1", "sc1"), ElementsAre(not_released));
  target = {Processor::gfx1201};
  EXPECT_THAT(handed_over("s_wait_storecnt 0", "global_inv scope:SCOPE_DEV", "scope:SCOPE_DEV"), IsEmpty());
  EXPECT_THAT(handed_over("s_wait_loadcnt 0", "global_inv scope:SCOPE_DEV", "scope:SCOPE_DEV"),
              ElementsAre(not_released));
  EXPECT_THAT(handed_over("s_wait_storecnt 0", "global_inv scope:SCOPE_SE", "scope:SCOPE_DEV"),
              ElementsAre(not_acquired));
}

TEST_F(Checks, BarriersNeedEveryThread) {
  threads = 100;
  const std::string first_wave = "v_readfirstlane_b32 s12, v0; s_cmp_eq_u32 s12, 0; s_cbranch_scc1 2;";
  EXPECT_THAT(run(Check::barriers, "s_barrier; v_cmpx_gt_u32 vcc, 5, v0"), IsEmpty());
  ASSERT_THAT(run(Check::barriers, "v_cmpx_gt_u32 vcc, 90, v0; s_barrier"), ElementsAre(skipped_barrier));
  EXPECT_EQ(flaws[0].party.place.thread, 90U);
  EXPECT_EQ(flaws[0].count, 10U);
  EXPECT_THAT(run(Check::barriers, first_wave + "s_nop 0; s_endpgm; s_barrier"), ElementsAre(left_barrier));
  EXPECT_THAT(run(Check::barriers, first_wave + "s_barrier; s_endpgm; s_barrier"), ElementsAre(other_barrier));
}

struct Waits : Checks {
  Kinds found(const std::string& text) { return run(Check::waits, text); }
};

TEST_F(Waits, CountLoadsInOrder) {
  const std::string loads = "global_load_dword v1, v8, s[8:9]; global_load_dword v2, v8, s[10:11]; s_waitcnt vmcnt(1);";
  EXPECT_THAT(found(loads + "v_mov_b32 v3, v1"), IsEmpty());
  EXPECT_THAT(found(loads + "v_mov_b32 v3, v2"), ElementsAre(unwaited_load));
  EXPECT_THAT(found(loads + "v_mov_b32 v2, 0"), ElementsAre(unwaited_load));
  EXPECT_THAT(found("ds_read_b32 v1, v8; s_waitcnt vmcnt(0); v_mov_b32 v3, v1"), ElementsAre(unwaited_load));
}

TEST_F(Waits, KnowThatScalarLoadsComeInAnyOrder) {
  const std::string loads = "s_load_dword s12, s[8:9], 0; s_load_dword s13, s[8:9], 4;";
  EXPECT_THAT(found(loads + "s_waitcnt lgkmcnt(0); s_mov_b32 s14, s12"), IsEmpty());
  EXPECT_THAT(found(loads + "s_waitcnt lgkmcnt(1); s_mov_b32 s14, s12"), ElementsAre(unwaited_load));
}

TEST_F(Waits, TellHalvesApartAndKnowEachFamilysCounters) {
  const std::string loads =
      "global_load_dword v1, v8, s[8:9]; global_store_dword v8, v0, s[10:11]; s_waitcnt vmcnt(1); v_mov_b32 v3, v1";
  EXPECT_THAT(found(loads), IsEmpty());
  target = {Processor::gfx1100, 32};
  EXPECT_THAT(found(loads), ElementsAre(unwaited_load));
  EXPECT_THAT(found("global_load_d16_hi_b16 v1, v8, s[8:9]; v_cvt_f32_f16 v2, v1"), IsEmpty());
  EXPECT_THAT(found("global_load_d16_b16 v1, v8, s[8:9]; v_cvt_f32_f16 v2, v1"), ElementsAre(unwaited_load));
}

TEST_F(Waits, KnowThatGfx12HasACounterForEachKindOfLoad) {
  target = {Processor::gfx1201, 32};
  const std::string loads = "global_load_b32 v1, v8, s[8:9]; ds_load_b32 v2, v8; s_load_b32 s12, s[8:9], 0;";
  for (const auto& [wait, loaded] : {std::pair("loadcnt", "v1"), {"dscnt", "v2"}, {"kmcnt", "s12"}}) {
    const std::string all_but_operand = loads + "s_wait_" + wait + " 0; v_mov_b32 v3, ";
    for (const std::string used : {"v1", "v2", "s12"}) {
      EXPECT_EQ(found(all_but_operand + used).size(), used == loaded ? 0 : 1) << wait;
    }
  }
  EXPECT_THAT(found(loads + "s_wait_loadcnt_dscnt 0; v_xor_b32 v3, v1, v2"), IsEmpty());
  EXPECT_THAT(found(loads + "s_wait_loadcnt_dscnt 0x100; v_mov_b32 v3, v1"), ElementsAre(unwaited_load));
}

TEST_F(Waits, CoverLoadsThatGoToLds) {
  target = {Processor::gfx942};
  const std::string load = "s_mov_b32 m0, 0; global_load_lds_dword v8, s[8:9];";
  EXPECT_THAT(found(load + "s_waitcnt vmcnt(0); ds_read_b32 v1, v8"), IsEmpty());
  EXPECT_THAT(found(load + "s_waitcnt lgkmcnt(0); ds_read_b32 v1, v8"), ElementsAre(unwaited_load));
}

TEST_F(Waits, CountWaitStatesAfterAProduct) {
  const std::string product = "v_mfma_f32_16x16x4f32 v[2:5], v0, v0, v[2:5];";
  EXPECT_THAT(found(product + product + "s_nop 7; s_nop 2; v_mov_b32 v1, v5"), IsEmpty());
  ASSERT_THAT(found(product + "s_nop 7; s_nop 1; v_mov_b32 v1, v5"), ElementsAre(early_matrix_result));
  EXPECT_EQ(flaws[0].size, 10U);
  EXPECT_EQ(flaws[0].limit, 11U);
}

// Thread 5 alone has a negative v1. Gives the operation that is blamed, if something is stored from v2.
struct SpecialValues : Checks {
  std::string birth_in(const std::string& text, Check check = Check::nan) {
    words[1000] = 0xffc00000;
    run(check, "v_cmp_eq_u32 vcc, 5, v0; v_cndmask_b32 v1, 4.0, -4.0, vcc; v_mov_b32 v9, 0;" + text +
                   "; global_store_dword v8, v2, s[8:9]");
    if (flaws.empty()) return "none";
    if (flaws[0].kind == nan_came_in) return "came in from " + std::to_string(flaws[0].limit - a);
    EXPECT_EQ(flaws[0].party.place.thread, 5U);
    return flaws[0].party.place.operation + " at " + std::to_string(flaws[0].address - a);
  }
  const std::string load_nan = "global_load_dword v3, v9, s[8:9] offset:4000;";
};

TEST_F(SpecialValues, NansAreFollowedFromBirthToMemory) {
  EXPECT_EQ(birth_in("v_sqrt_f32 v2, v1"), "v_sqrt_f32 at 20");
  EXPECT_EQ(birth_in("v_log_f32 v1, v1; v_add_f32 v1, 1.0, v1; v_and_b32 v2, 0x7fffffff, v1"), "v_log_f32 at 20");
  EXPECT_EQ(birth_in("v_cvt_f64_f32 v[4:5], v1; v_rsq_f64 v[4:5], v[4:5]; v_cvt_f32_f64 v2, v[4:5]"),
            "v_rsq_f64 at 20");
  EXPECT_EQ(birth_in("v_cvt_f16_f32 v1, v1; v_sqrt_f16 v1, v1; v_pack_b32_f16 v2, 0, v1"), "v_sqrt_f16 at 20");
  EXPECT_EQ(birth_in("v_sqrt_f32 v1, v1; ds_write_b32 v8, v1; ds_read_b32 v2, v8 offset:8"), "v_sqrt_f32 at 12");
  EXPECT_EQ(birth_in("v_mov_b32 v3, 0x7fc00000; v_cndmask_b32 v2, v1, v3, vcc"), "v_cndmask_b32 at 20");
}

TEST_F(SpecialValues, NansAreFollowedThroughMatrixProducts) {
  const std::string product = "v_mfma_f32_4x4x1f32 a[0:3], v9, v3, 0; v_accvgpr_read_b32 v2, a1";
  EXPECT_EQ(birth_in("v_max_f32 v3, 0, v1; v_rcp_f32 v3, v3;" + product), "v_mfma_f32_4x4x1f32 at 20");
  EXPECT_EQ(birth_in("v_sqrt_f32 v3, v1;" + product), "v_sqrt_f32 at 20");
  EXPECT_EQ(birth_in(load_nan + product), "came in from 4000");
}

TEST_F(Checks, NansAreFollowedThroughScalarFloats) {
  target = {Processor::gfx1151, 32};
  const std::string born = "s_mov_b32 s12, 0x7f800000; s_mul_f32 s12, s12, 0; s_add_f32 s13, s12, 1.0;";
  ASSERT_EQ(run(Check::nan, born + "v_add_f32 v2, s13, v0; global_store_b32 v8, v2, s[8:9]").size(), 1U);
  EXPECT_EQ(flaws[0].party.place.operation, "s_mul_f32");
  EXPECT_THAT(run(Check::nan, born + "global_store_b32 v8, v0, s[8:9]"), IsEmpty());
}

TEST_F(SpecialValues, NansThatAreDroppedOrOnlyCopiedAreNoFinding) {
  EXPECT_EQ(birth_in("v_sqrt_f32 v2, v1; v_cndmask_b32 v2, v2, 0, vcc"), "none");
  EXPECT_EQ(birth_in("v_sqrt_f32 v2, v1; v_cndmask_b32 v2, v2, -1, vcc"), "none");
  EXPECT_EQ(birth_in("v_mov_b32 v2, 0x7fc00000"), "none");
  EXPECT_EQ(birth_in(load_nan + "v_mov_b32 v2, v3"), "none");
  EXPECT_EQ(birth_in("v_sqrt_f32 v2, v1;" + load_nan + "v_add_f32 v2, v3, v1"), "came in from 4000");
}

TEST_F(SpecialValues, InfinitiesCountIfTheyWereMadeFromFiniteValues) {
  const std::string overflow = "v_mul_f32 v3, 0xc2000000, v1; v_exp_f32 v2, v3";
  EXPECT_EQ(birth_in(overflow, Check::inf), "v_exp_f32 at 20");
  EXPECT_EQ(birth_in(overflow + "; v_sub_f32 v2, v2, v2", Check::inf), "v_exp_f32 at 20");
  EXPECT_EQ(birth_in(overflow + "; v_rcp_f32 v2, v2; v_min_f32 v2, 1.0, v2", Check::inf), "none");
  EXPECT_EQ(birth_in("v_mov_b32 v3, 0xff800000; v_cndmask_b32 v2, v1, v3, vcc; v_add_f32 v2, 1.0, v2", Check::inf),
            "none");
}

}  // namespace
}  // namespace hsarr::test
