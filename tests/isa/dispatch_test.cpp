// Whole launches: how waves start, take turns and stop, and what a dispatch reports.

#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <numeric>

#include "emulator/isa/decode/opcodes.h"
#include "tests/isa/machine.h"

namespace hsarr::isa {
bool operator==(const AddressRange& a, const AddressRange& b) { return a.address == b.address && a.size == b.size; }
}  // namespace hsarr::isa

namespace hsarr::test {
namespace {

using isa::AddressRange;
using isa::Dispatch;
using testing::Each;
using testing::ElementsAre;
using Kind = isa::Stop::Kind;
using State = Dispatch::State;
using Words = std::vector<uint32_t>;

// A kernel whose kernarg address, s[0:1], is that of `words`. s2, s3 and s4 are the workgroup's id.
class Launches : public testing::Test {
 protected:
  void load(const std::string& text, uint32_t workgroups = 1, uint32_t workgroup_size = 64) {
    launch = machine.load(target, assemble(target, text + "; s_endpgm"), descriptor);
    launch.kernarg_address = address;
    launch.workgroup[0] = workgroup_size;
    launch.grid[0] = workgroups * workgroup_size;
    launch.group_segment_size = 4096;
  }

  Dispatch& start() { return dispatch.emplace(launch, machine); }
  State run() { return run_to_end(start()); }
  uint64_t offset_of(const isa::Place& place) const { return place.pc - launch.kernel_object - 256; }

  Machine machine;
  Words words = Words(1 << 16);
  uint64_t address = machine.map(words);
  Target target;
  Descriptor descriptor;
  isa::Launch launch;
  std::optional<Dispatch> dispatch;
};

TEST_F(Launches, GiveEachThreadItsIdsEvenInPartialWorkgroups) {
  for (const Target& each : all_targets()) {
    target = each;
    const bool packs_ids = target.gpu >= Processor::gfx90a && target.gpu != Processor::gfx1030;
    load(std::string(packs_ids ? "v_bfe_u32 v1, v0, 10, 10; v_bfe_u32 v2, v0, 20, 10; v_and_b32 v0, 1023, v0;" : "") +
         (isa::is_gfx12(target.gpu) ? "s_mov_b32 s2, ttmp9; s_and_b32 s3, ttmp7, 0xffff; s_lshr_b32 s4, ttmp7, 16;"
                                    : "") +
         R"(
      s_load_dwordx4 s[8:11], s[0:1], 0x4000; s_mul_i32 s2, s2, s8; s_mul_i32 s3, s3, s9; s_mul_i32 s4, s4, s10
      v_add3_u32 v0, s2, v0, 0; v_add3_u32 v1, s3, v1, 0; v_add3_u32 v2, s4, v2, 0
      v_mad_u32_u24 v1, v2, 11, v1; v_mad_u32_u24 v0, v1, 30, v0; v_lshlrev_b32 v0, 2, v0
      v_mov_b32 v1, 1; global_atomic_add v0, v1, s[0:1])");
    launch.grid = {30, 11, 8};
    // With powers of two, the ids follow a pattern.
    for (const std::array<uint32_t, 3> size : {std::array{12U, 5U, 6U}, {16, 8, 4}, {2, 4, 8}}) {
      launch.workgroup = size;
      std::ranges::fill(words, 0);
      std::ranges::copy(size, &words[0x1000]);
      Words expected = words;
      std::fill_n(expected.begin(), 30 * 11 * 8, 1);
      ASSERT_EQ(run(), State::finished);
      EXPECT_TRUE(words == expected) << target << ", " << size[0] << " wide";
    }
  }
}

TEST_F(Launches, SetTheUserRegistersInOrder) {
  descriptor.properties = 0x7f;
  descriptor.resources2 = 15 << 1 | 1 << 7;
  std::string text = "v_mov_b32 v0, 0;";
  for (const int i : {4, 6, 10, 14, 15}) {
    text += "v_mov_b32 v1, s" + std::to_string(i) + "; global_store_dword v0, v1, s[8:9]; v_add_u32 v0, 4, v0;";
  }
  load(text, 3);
  launch.packet_address = 11;
  launch.queue_address = 22;
  launch.dispatch_id = 33;
  launch.private_segment_size = 48;
  ASSERT_EQ(run(), State::finished);
  EXPECT_THAT(Words(words.begin(), words.begin() + 5), ElementsAre(11, 22, 33, 48, 2));
}

TEST_F(Launches, PreloadKernargsAndSkipTheStub) {
  target.gpu = Processor::gfx942;
  descriptor.resources2 = 4 << 1;
  descriptor.kernarg_preload = 2 | 1 << 7;
  words[1] = 30, words[2] = 12;
  load("s_trap 2; .p2align 8; s_add_u32 s2, s2, s3; v_mov_b32 v1, s2; global_store_dword v3, v1, s[0:1]");
  ASSERT_EQ(run(), State::finished);
  EXPECT_EQ(words[0], 42U);
}

TEST_F(Launches, KeepPrivateFramesApartThroughTheScratchDescriptor) {
  descriptor.properties = 9;
  descriptor.resources2 = 6 << 1;
  load(R"(s_movk_i32 s32, 16 * 64; v_mov_b32 v1, 20; v_lshlrev_b32 v2, 2, v0
          buffer_store_dword v0, off, s[0:3], s32 offset:4; buffer_store_dword v1, off, s[0:3], 0 offset:4
          buffer_load_dword v3, v1, s[0:3], 0 offen; global_store_dword v2, v3, s[4:5])",
       1, 128);
  launch.private_segment_size = 32;
  ASSERT_EQ(run(), State::finished);
  for (uint32_t thread = 0; thread < 128; ++thread) EXPECT_EQ(words[thread], thread);
}

TEST_F(Launches, StartEachWorkgroupWithNothingOfTheLast) {
  load(R"(v_lshlrev_b32 v1, 2, v0; ds_read_b32 v2, v1; scratch_load_dword v3, off, s30; v_accvgpr_read_b32 v4, a7
          v_or3_b32 v2, v2, v3, v4; v_or3_b32 v2, v2, v60, s40; global_atomic_or v1, v2, s[0:1]
          v_mov_b32 v60, -1; s_mov_b32 s40, -1; v_accvgpr_write_b32 a7, v60
          ds_write_b32 v1, v60; scratch_store_dword off, v60, s30)",
       5, 320);
  launch.private_segment_size = 4;
  ASSERT_EQ(run(), State::finished);
  EXPECT_THAT(std::span(words).first(320), Each(0));
}

TEST_F(Launches, HoldWavesAtABarrierUntilTheOthersArriveOrEnd) {
  load(R"(v_readfirstlane_b32 s5, v0; s_cmp_eq_u32 s5, 128; s_cbranch_scc1 done; s_mul_i32 s6, s5, 100
          delay: s_sub_u32 s6, s6, 1; s_cbranch_scc0 delay
          v_lshlrev_b32 v1, 2, v0; ds_write_b32 v1, v0; s_barrier
          v_sub_u32 v2, 4092, v1; ds_read_b32 v2, v2; global_store_dword v1, v2, s[0:1]; done:)",
       1, 1024);
  ASSERT_EQ(run(), State::finished);
  for (uint32_t thread = 0; thread < 1024; ++thread) {
    ASSERT_EQ(words[thread], thread / 64 == 2 || thread / 64 == 13 ? 0 : 1023 - thread);
  }
}

// The second wave is late. The first goes on between its signal and its wait, and sets what the second polls for.
TEST_F(Launches, LetAWaveWorkWithinASplitBarrier) {
  target = {Processor::gfx1201, 32};
  load(
      R"(v_readfirstlane_b32 s5, v0; v_lshlrev_b32 v1, 2, v0; v_mov_b32 v3, 0; s_cmp_eq_u32 s5, 0; s_cbranch_scc1 signal
          poll: ds_load_b32 v2, v3 offset:512; v_cmp_eq_u32 vcc_lo, 0, v2; s_cbranch_vccnz poll
          signal: ds_store_b32 v1, v0; s_barrier_signal_isfirst -1; s_cselect_b32 s6, 100, 0
          v_mov_b32 v2, 1; ds_store_b32 v3, v2 offset:512; s_barrier_wait -1
          v_xor_b32 v2, 128, v1; ds_load_b32 v2, v2; v_add_nc_u32 v2, s6, v2; global_store_b32 v1, v2, s[0:1])");
  ASSERT_EQ(run(), State::finished);
  for (uint32_t thread = 0; thread < 64; ++thread) ASSERT_EQ(words[thread], (thread ^ 32) + (thread < 32 ? 100 : 0));
}

TEST_F(Launches, HaveAllOfGfx950sLds) {
  target = {Processor::gfx950};
  load(
      "v_mov_b32 v1, 163836; v_mov_b32 v2, 7; ds_write_b32 v1, v2; ds_read_b32 v2, v1; global_store_dword v9, v2, "
      "s[0:1]");
  launch.group_segment_size = 160 << 10;
  ASSERT_EQ(run(), State::finished);
  EXPECT_EQ(words[0], 7U);
}

TEST_F(Launches, GiveTheSameTicketsAndFloatSumOnAnyNumberOfThreads) {
  // Workgroups differ in length, and the longer ones need several turns.
  load(R"(s_mul_i32 s5, s2, 7919; s_and_b32 s5, s5, 0x3fff; delay: s_sub_u32 s5, s5, 1; s_cbranch_scc0 delay
          v_lshl_add_u32 v0, s2, 7, v0; v_mov_b32 v1, 1; global_atomic_add v1, v9, v1, s[0:1] glc
          v_cvt_f32_u32 v2, v0; v_sqrt_f32 v2, v2; global_atomic_add_f32 v9, v2, s[0:1] offset:4
          v_lshlrev_b32 v0, 2, v0; global_store_dword v0, v1, s[0:1] offset:8)",
       300, 128);
  ASSERT_EQ(run(), State::finished);
  const Words first = words;
  EXPECT_EQ(first[0], 300U * 128);
  EXPECT_NEAR(std::bit_cast<float>(first[1]), std::pow(300 * 128, 1.5) * 2 / 3, 5000);
  EXPECT_FALSE(std::is_sorted(&first[2], &first[2 + 300 * 128]));
  for (const unsigned threads : {1, 2, 8, 2, 8}) {
    std::ranges::fill(words, 0);
    launch.threads = threads;
    ASSERT_EQ(run(), State::finished);
    EXPECT_TRUE(words == first) << threads << " threads";
  }
}

TEST_F(Launches, LetWorkgroupsWaitForOnesThatHaveNotStarted) {
  for (const std::string flag : {"glc", ""}) {
    load(
        "s_mov_b64 exec, 1; v_mov_b32 v1, 1; global_atomic_add v9, v1, s[0:1]; spin: global_load_dword v1, v9, "
        "s[0:1] " +
            flag + "; v_cmp_gt_u32 vcc, 200, v1; s_cbranch_vccnz spin",
        200);
    for (const unsigned threads : {1, 2}) {
      words[0] = 0;
      launch.threads = threads;
      EXPECT_EQ(run(), State::finished);
      EXPECT_EQ(words[0], 200U);
    }
  }
}

TEST_F(Launches, LetAWaveWaitForAnotherThroughLds) {
  load(R"(v_readfirstlane_b32 s5, v0; s_cmp_eq_u32 s5, 0; s_cbranch_scc1 spin; ds_write_b32 v9, v0; s_endpgm
          spin: ds_read_b32 v1, v9; v_cmp_eq_u32 vcc, 0, v1; s_cbranch_vccnz spin; global_store_dword v9, v1, s[0:1])",
       1, 128);
  ASSERT_EQ(run(), State::finished);
  EXPECT_EQ(words[0], 127U);
}

TEST_F(Launches, SayWhereWavesWaitForTheHost) {
  load(R"(v_cmp_eq_u32 vcc, 70, v0; s_and_saveexec_b64 s[6:7], vcc; s_cbranch_execz meet
          spin: global_atomic_add v1, v9, v9, s[0:1] glc; v_cmp_eq_u32 vcc, 0, v1; s_cbranch_vccnz spin
          meet: s_mov_b64 exec, s[6:7]; s_barrier)",
       1, 128);
  for (start(); dispatch->run() != State::waiting;) {
  }
  const auto waves = dispatch->waves();
  ASSERT_EQ(waves.size(), 2U);
  EXPECT_TRUE(waves[0].at_barrier);
  EXPECT_EQ(waves[0].place.operation, "s_barrier");
  EXPECT_FALSE(waves[1].at_barrier);
  EXPECT_EQ(waves[1].place.thread, 70U);
  EXPECT_EQ(waves[1].place.operation, "global_atomic_add");
  words[0] = 1;
  EXPECT_EQ(run_to_end(*dispatch), State::finished);
}

TEST_F(Launches, ListEveryWaveOfThoseThatWaitInLockstep) {
  load("spin: s_sleep 1; s_branch spin", 1, 320);
  for (start(); dispatch->run() != State::waiting;) {
  }
  Words threads;
  for (const isa::WaveState& wave : dispatch->waves()) threads.push_back(wave.place.thread);
  EXPECT_THAT(threads, ElementsAre(0, 64, 128, 192, 256));
}

TEST_F(Launches, FaultAtAMisalignedAtomicInLds) {
  load("ds_add_u32 v9, v9 offset:2");
  ASSERT_EQ(run(), State::stopped);
  EXPECT_EQ(dispatch->stop().kind, Kind::memory_fault);
  EXPECT_EQ(dispatch->stop().address, isa::kLdsAperture + 2);
}

TEST_F(Launches, CheckTheRangeOfEachLaneOfABuffer) {
  constexpr uint32_t kWordsInRange = 1001, kWordsBeforeScalarOffset = 2;
  load(R"(s_mov_b64 s[8:9], s[0:1]; s_mov_b32 s10, 4 * 1001; s_mov_b32 s11, 0x20000; v_lshlrev_b32 v1, 4, v0
          v_mov_b32 v2, 1; v_mov_b32 v3, 1; v_mov_b32 v4, 1; v_mov_b32 v5, 1
          buffer_store_dwordx4 v[2:5], v1, s[8:11], 8 offen)",
       1, 512);
  ASSERT_EQ(run(), State::finished);
  Words expected(words.size());
  std::fill(&expected[kWordsBeforeScalarOffset], &expected[kWordsInRange], 1);
  EXPECT_TRUE(words == expected);
}

TEST_F(Launches, TellEachWaveItsNumberIfAsked) {
  descriptor.resources2 |= 1 << 10;
  load("v_lshrrev_b32 v1, 6, v0; v_lshlrev_b32 v1, 2, v1; v_mov_b32 v2, s5; global_store_dword v1, v2, s[0:1]", 1, 320);
  ASSERT_EQ(run(), State::finished);
  EXPECT_THAT(Words(words.begin(), words.begin() + 5), ElementsAre(0x80000005, 0x100045, 0x200085, 0x3000c5, 0x400105));
}

TEST_F(Launches, ReturnFromAnEndlessLoop) {
  load("loop: s_branch loop");
  EXPECT_EQ(start().run(), State::running);
  EXPECT_EQ(dispatch->waves().size(), 1U);
}

TEST_F(Launches, MeetAtGlobalWaveSyncThatAnEarlierOneSetUp) {
  isa::WaveSync wave_sync{};
  load("v_mov_b32 v2, 49; ds_gws_init v2 offset:3 gds");
  ASSERT_EQ(run(), State::stopped);
  launch.wave_sync = &wave_sync;
  ASSERT_EQ(run(), State::finished);
  const std::string count_and_meet = "global_atomic_add v9, v1, s[0:1]; ds_gws_barrier v2 offset:3 gds;";
  load("s_mov_b64 exec, 1; v_mov_b32 v1, 1; v_mov_b32 v2, 49;" + count_and_meet + count_and_meet +
           "global_load_dword v1, v9, s[0:1] glc; global_atomic_add v9, v1, s[0:1] offset:4",
       50);
  launch.wave_sync = &wave_sync;
  ASSERT_EQ(run(), State::finished);
  EXPECT_EQ(words[1], 50U * 100);
}

TEST_F(Launches, CountWithGlobalSemaphores) {
  isa::WaveSync wave_sync{};
  load("ds_gws_sema_p gds; s_mov_b64 exec, 1; v_mov_b32 v1, 1; global_atomic_add v9, v1, s[0:1]", 6);
  launch.wave_sync = &wave_sync;
  Dispatch takers(launch, machine);
  const auto passed_after = [&](const std::string& text) {
    load(text);
    launch.wave_sync = &wave_sync;
    run();
    for (int i = 0; i < 3; ++i) takers.run();
    return words[0];
  };
  EXPECT_EQ(passed_after("s_nop 0"), 0U);
  EXPECT_EQ(passed_after("ds_gws_sema_v gds"), 1U);
  EXPECT_EQ(passed_after("v_mov_b32 v2, 2; ds_gws_sema_br v2 gds"), 3U);
  EXPECT_EQ(passed_after("ds_gws_sema_release_all gds"), 6U);
}

TEST_F(Launches, InterruptTheHostOnceForEachWave) {
  load("s_mov_b32 m0, 37; s_sendmsg sendmsg(MSG_INTERRUPT)", 1, 128);
  Words received;
  launch.interrupt = [&](uint32_t data) { received.push_back(data); };
  ASSERT_EQ(run(), State::finished);
  EXPECT_THAT(received, ElementsAre(37, 37));
}

TEST_F(Launches, RunTheCodeThatIsAtTheAddressNow) {
  for (const uint32_t value : {1, 2}) {
    machine = {};
    address = machine.map(words);
    load("v_mov_b32 v1, " + std::to_string(value) + "; global_store_dword v9, v1, s[0:1]");
    ASSERT_EQ(run(), State::finished);
    EXPECT_EQ(words[0], value);
  }
}

TEST_F(Launches, StopAtTheFirstThreadThatLeavesMappedMemory) {
  load("v_lshl_add_u32 v0, s2, 8, v0; v_lshlrev_b32 v1, 2, v0; global_store_dword v1, v0, s[0:1] offset:402", 4000,
       256);
  for (const unsigned threads : {1, 8}) {
    launch.threads = threads;
    ASSERT_EQ(run(), State::stopped);
    const isa::Stop& stop = dispatch->stop();
    EXPECT_EQ(stop.kind, Kind::memory_fault);
    EXPECT_EQ(stop.address, address + 4 * words.size());
    EXPECT_TRUE(stop.is_write);
    EXPECT_THAT(stop.place.workgroup, ElementsAre(255, 0, 0));
    EXPECT_EQ(stop.place.thread, 155U);
    EXPECT_EQ(stop.place.operation, "global_store_dword");
    EXPECT_EQ(offset_of(stop.place), 12U);
  }
}

TEST_F(Launches, ReadAcrossNeighbouringMappings) {
  Words next = {7};
  machine.map_at({address + 4 * words.size(), 4, reinterpret_cast<std::byte*>(next.data())});
  words.back() = 6;
  load("v_mov_b32 v1, 0x3fffc; global_load_dwordx2 v[2:3], v1, s[0:1]; global_store_dwordx2 v9, v[2:3], s[0:1]");
  ASSERT_EQ(run(), State::finished);
  EXPECT_THAT(std::span(words).first(2), ElementsAre(6, 7));
}

TEST_F(Launches, NameWhatStopsThem) {
  const std::vector<std::tuple<std::string, Kind, std::string>> stops = {
      {"s_trap 2", Kind::trap, "s_trap"},
      {".long 0xffffffff", Kind::illegal_instruction, "unknown instruction"},
      {"s_rfe_b64 s[0:1]", Kind::unimplemented_instruction, "s_rfe_b64"},
      {"s_setpc_b64 s[20:21]", Kind::memory_fault, ""},
      {"s_load_dword s5, s[20:21], 0", Kind::memory_fault, "s_load_dword"},
      {"s_getpc_b64 s[6:7]; global_store_dword v9, v0, s[6:7]", Kind::memory_fault, "global_store_dword"},
      {"global_atomic_add v9, v0, s[0:1] offset:2", Kind::memory_fault, "global_atomic_add"},
      {"s_mov_b64 s[6:7], src_shared_base; global_load_dword v0, v9, s[6:7]", Kind::memory_fault, "global_load_dword"},
  };
  for (const auto& [text, kind, operation] : stops) {
    load(text);
    ASSERT_EQ(run(), State::stopped) << text;
    EXPECT_EQ(dispatch->stop().kind, kind) << text;
    EXPECT_EQ(dispatch->stop().place.operation, operation);
  }
  target.gpu = Processor::gfx1030;
  for (const std::string text : {"s_code_end", "v_illegal"}) {
    load(text);
    ASSERT_EQ(run(), State::stopped);
    EXPECT_EQ(dispatch->stop().kind, Kind::illegal_instruction);
  }
}

TEST_F(Launches, ReportTheBytesThatTheyTouch) {
  load(R"(v_lshl_add_u32 v0, s2, 6, v0; v_lshlrev_b32 v1, 2, v0; global_load_dword v2, v1, s[0:1] offset:8
          v_add_u32 v1, 0x20000, v1; global_store_dword v1, v2, s[0:1]; ds_write_b32 v9, v2
          global_atomic_add v9, v2, s[0:1]; global_load_ushort v2, v9, s[0:1] offset:4 glc)",
       400);
  isa::AccessLog log;
  launch.observations = {log.observation()};
  launch.threads = 2;
  ASSERT_EQ(run(), State::finished);
  const isa::Accesses accesses = log.accesses();
  EXPECT_THAT(accesses.reads, ElementsAre(AddressRange{address + 8, 400 * 256}));
  EXPECT_THAT(accesses.writes, ElementsAre(AddressRange{address + 0x20000, 400 * 256}));
  EXPECT_THAT(accesses.atomic_reads, ElementsAre(AddressRange{address, 6}));
  EXPECT_THAT(accesses.atomic_writes, ElementsAre(AddressRange{address, 4}));
}

}  // namespace
}  // namespace hsarr::test
