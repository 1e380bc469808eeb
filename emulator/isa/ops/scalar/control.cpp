// Branches, calls, traps, messages, clocks and hardware registers.

#include <atomic>

#include "emulator/isa/execute/workgroup.h"

namespace hsarr::isa {
namespace {

template <auto Function>
Semantics in_each_wave(u32 traits = 0, Type source = Type::none) {
  constexpr bool kStaysInWave = std::invocable<decltype(Function), const Instruction&, Wave&>;
  const Handler execute = [](const Instruction& in, Gang& gang) {
    for (Wave& wave : gang.waves) {
      if constexpr (kStaysInWave) {
        Function(in, wave);
      } else {
        Function(in, wave, gang);
      }
    }
  };
  return {execute, kStaysInWave ? traits | kKnowsShorthand : traits, Type::none, {source}};
}

u64 branch_target(const Instruction& in) { return in.next_pc() + 4 * i64{in.immediate}; }

template <auto Condition>
void branch_if(const Instruction& in, Wave& wave) {
  if (Condition(wave)) wave.pc = branch_target(in);
}

template <auto Condition>
Semantics branch() {
  return in_each_wave<branch_if<Condition>>(kEndsBlock);
}

void get_pc(const Instruction& in, Wave& wave) { wave.set(in.result.index, in.next_pc()); }
void set_pc(const Instruction& in, Wave& wave) { wave.pc = wave.read<u64>(in.sources[0]) & ~u64{3}; }

void swap_pc(const Instruction& in, Wave& wave) {
  set_pc(in, wave);
  get_pc(in, wave);
}

void call_subroutine(const Instruction& in, Wave& wave) {
  wave.pc = branch_target(in);
  get_pc(in, wave);
}

void end_wave(const Instruction&, Wave& wave) { wave.state = Wave::State::ended; }

void trap(const Instruction& in, Gang&) {
  constexpr u32 kDebugTrap = 3;  // ROCr's trap handler returns from it unless a debugger is attached.
  const u32 id = field(in.bits, 0, 8);
  if (id != kDebugTrap) throw Fault{.kind = Stop::Kind::trap, .trap_id = id};
}

void halt(const Instruction& in, Wave& wave, Gang& gang) {
  if (!field(in.bits, 0)) return;
  wave.pc = in.pc;  // Only a debugger could wake it.
  gang.turn->note_poll(in.pc);
}

void sleep_wave(const Instruction& in, Gang& gang) {
  const u32 duration = in.sources[0] ? gang.waves[0].read<u32>(in.sources[0]) : in.immediate;
  gang.group->clock().advance(64 * field(duration, 0, 7) / kCyclesPerTick);
  gang.turn->note_sleep();
  gang.turn->note_poll(in.pc);
}

// Time stands still within a block, so reading a clock ends one.
u64 ticks_now(const Gang& gang) {
  gang.turn->note_clock_reading();
  return gang.group->clock().read() + 1;
}

template <u64 kCountsPerTick>
void read_clock(const Instruction& in, Gang& gang) {
  const u64 count = kCountsPerTick * ticks_now(gang);
  for (Wave& wave : gang.waves) wave.set(in.result.index, count);
}

void send_message(const Instruction& in, Gang& gang) {
  constexpr u32 kInterrupt = 1, kGetDoorbell = 10;
  const Launch& launch = gang.group->kernel().launch;
  const u32 message = field(in.bits, 0, is_since_gfx11(in.gpu) ? 8 : 4);
  if (message == kGetDoorbell && !is_since_gfx11(in.gpu)) {
    for (Wave& wave : gang.waves) wave.scalars[kExec] = launch.doorbell_id;
  }
  if (message != kInterrupt || !launch.interrupt) return;
  gang.turn->wait_for_earlier_turns();
  for (unsigned lane = 0; lane < gang.lanes; lane += gang.wave_size) launch.interrupt(gang.wave_of(lane).scalars[kM0]);
}

template <typename T>
void ask_message(const Instruction& in, Gang& gang) {
  constexpr u32 kGetDoorbell = 128, kGetRealTime = 131;
  const u32 message = field(in.bits, 0, 8);
  const u64 doorbell = message == kGetDoorbell ? gang.kernel().launch.doorbell_id : 0;
  const u64 answer = message == kGetRealTime ? ticks_now(gang) : doorbell;
  for (Wave& wave : gang.waves) wave.set<T>(in.result.index, answer);
}

enum HardwareRegister : u8 {
  kModeRegister = 1,
  kStatus = 2,
  kMemoryBases = 15,
  kShaderCycles = 29,
  kHighShaderCycles = 30
};

// The others say where a wave runs, or serve debuggers, and read as zero.
u32 hardware_register(unsigned id, const Wave& wave, const Gang& gang) {
  // clang-format off
  switch (id) {
    case kModeRegister: return wave.mode.bits;
    case kStatus: return u32{wave.scc} | u32{wave.mask(kExec) == 0} << 9 | u32{wave.mask(kVcc) == 0} << 10;
    case kMemoryBases: return kScratchAperture >> 48 | kLdsAperture >> 48 << 16;
    case kShaderCycles: return field(kCyclesPerTick * ticks_now(gang), 0, is_gfx12(gang.gpu()) ? 32 : 20);
    case kHighShaderCycles: return is_gfx12(gang.gpu()) ? kCyclesPerTick * ticks_now(gang) >> 32 : 0;
    default: return 0;
  }
  // clang-format on
}

void get_register(const Instruction& in, Wave& wave, Gang& gang) {
  const u32 value = hardware_register(field(in.bits, 0, 6), wave, gang);
  wave.set(in.result.index, field(value, field(in.bits, 6, 5), field(in.bits, 11, 5) + 1));
}

void replace_field(u32& bits, unsigned first, unsigned count, u32 value) {
  const u32 mask = low_bits(count) << first;
  bits = (bits & ~mask) | (value << first & mask);
}

void set_register(const Instruction& in, Wave& wave) {
  if (field(in.bits, 0, 6) != kModeRegister) return;
  replace_field(wave.mode.bits, field(in.bits, 6, 5), field(in.bits, 11, 5) + 1, wave.read<u32>(in.sources[0]));
}

template <unsigned kFirstBit>
void set_mode_nibble(const Instruction& in, Wave& wave) {
  replace_field(wave.mode.bits, kFirstBit, 4, in.immediate);
}

void set_index(const Instruction& in, Wave& wave) {
  replace_field(wave.scalars[kM0], 0, 8, wave.read<u32>(in.sources[0]));
}
void set_indexed_operands(const Instruction& in, Wave& wave) { replace_field(wave.scalars[kM0], 12, 4, in.immediate); }
void stop_indexing(const Instruction&, Wave& wave) { wave.mode.bits &= ~Mode::kIndexesRegisters; }

void start_indexing(const Instruction& in, Wave& wave) {
  set_index(in, wave);
  set_indexed_operands(in, wave);
  wave.mode.bits |= Mode::kIndexesRegisters;
}

// There are no caches, but the host must not move a load above an earlier store.
void fence(const Instruction&, Gang& gang) {
  gang.turn->wait_for_earlier_turns();
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (gang.observers) gang.observers->tell(&Observer::fence);
  // Fences between plain loads are another way to poll.
  if (gang.turn->wait_detector && !gang.turn->has_stored()) gang.turn->wait_detector->note_wait(gang);
}

void add_branches(SemanticsTable& table) {
  table.add("s_branch", branch<[](const Wave&) { return true; }>());
  table.add("s_cbranch_scc0", branch<[](const Wave& wave) { return !wave.scc; }>());
  table.add("s_cbranch_scc1", branch<[](const Wave& wave) { return wave.scc; }>());
  table.add("s_cbranch_vccz", branch<[](const Wave& wave) { return wave.mask(kVcc) == 0; }>());
  table.add("s_cbranch_vccnz", branch<[](const Wave& wave) { return wave.mask(kVcc) != 0; }>());
  table.add("s_cbranch_execz", branch<[](const Wave& wave) { return wave.mask(kExec) == 0; }>());
  table.add("s_cbranch_execnz", branch<[](const Wave& wave) { return wave.mask(kExec) != 0; }>());
  table.add("s_getpc_b64", in_each_wave<get_pc>().giving(Type::u64));
  table.add("s_setpc_b64", in_each_wave<set_pc>(kEndsBlock, Type::u64));
  table.add("s_swappc_b64", in_each_wave<swap_pc>(kEndsBlock, Type::u64).giving(Type::u64));
  table.add("s_call_b64", in_each_wave<call_subroutine>(kEndsBlock).giving(Type::u64));
  table.add("s_endpgm s_endpgm_saved s_endpgm_ordered_ps_done", in_each_wave<end_wave>(kEndsBlock));
}

}  // namespace

void add_control_operations(SemanticsTable& table) {
  add_branches(table);
  table.add("s_trap", {trap});
  table.add("s_code_end v_illegal",
            {[](const Instruction&, Gang&) { throw Fault{Stop::Kind::illegal_instruction}; }, kEndsBlock});
  table.add("s_sethalt", in_each_wave<halt>(kEndsBlock));
  table.add("s_sleep", {sleep_wave, kKnowsShorthand});
  table.add("s_sleep_var", {sleep_wave, kKnowsShorthand, Type::none, {Type::u32}});
  table.add("s_memtime", {read_clock<kCyclesPerTick>, kEndsBlock | kKnowsShorthand, Type::u64});
  table.add("s_memrealtime", {read_clock<1>, kEndsBlock | kKnowsShorthand, Type::u64});
  table.add("s_sendmsg", {send_message, kWritesExec | kKnowsShorthand});
  table.add("s_sendmsg_rtn_b32", {ask_message<u32>, kEndsBlock | kKnowsShorthand, Type::u32});
  table.add("s_sendmsg_rtn_b64", {ask_message<u64>, kEndsBlock | kKnowsShorthand, Type::u64});

  table.add("s_getreg_b32", in_each_wave<get_register>(kEndsBlock).giving(Type::u32));
  table.add("s_setreg_b32", in_each_wave<set_register>(kEndsBlock));
  table.add("s_setreg_imm32_b32", in_each_wave<set_register>(kEndsBlock | kLiteralSecond));
  table.add("s_round_mode", in_each_wave<set_mode_nibble<0>>(kEndsBlock));
  table.add("s_denorm_mode", in_each_wave<set_mode_nibble<4>>(kEndsBlock));
  table.add("s_set_gpr_idx_on", in_each_wave<start_indexing>(kEndsBlock, Type::u32));
  table.add("s_set_gpr_idx_off", in_each_wave<stop_indexing>(kEndsBlock));
  table.add("s_set_gpr_idx_idx", in_each_wave<set_index>(0, Type::u32));
  table.add("s_set_gpr_idx_mode", in_each_wave<set_indexed_operands>());

  table.add("buffer_wbinvl1 buffer_wbinvl1_vol buffer_invl2 buffer_inv buffer_gl1_inv global_inv",
            {fence, kKnowsShorthand | kInvalidates});
  table.add("buffer_wbl2 global_wb", {fence, kKnowsShorthand | kWritesBack});
  table.add("global_wbinv", {fence, kKnowsShorthand | kWritesBack | kInvalidates});
  const Handler do_nothing = [](const Instruction&, Gang&) {};
  table.add(
      "s_waitcnt s_waitcnt_vscnt s_waitcnt_vmcnt s_waitcnt_expcnt s_waitcnt_lgkmcnt s_waitcnt_depctr s_wait_idle "
      "s_wait_loadcnt s_wait_storecnt s_wait_samplecnt s_wait_bvhcnt s_wait_expcnt s_wait_dscnt s_wait_kmcnt "
      "s_wait_loadcnt_dscnt s_wait_storecnt_dscnt",
      {do_nothing, kNoEffect | kWaits});
  table.add(
      "s_nop v_nop ds_nop s_wait_event s_delay_alu s_clause s_inst_prefetch s_set_inst_prefetch_distance "
      "s_setprio s_wakeup s_version s_incperflevel s_decperflevel s_ttracedata s_ttracedata_imm v_pipeflush v_clrexcp "
      "s_icache_inv s_dcache_inv s_dcache_inv_vol s_dcache_wb s_dcache_wb_vol s_dcache_discard s_dcache_discard_x2 "
      "s_gl1_inv buffer_gl0_inv s_atc_probe s_atc_probe_buffer s_wait_alu "
      "s_prefetch_inst s_prefetch_inst_pc_rel s_prefetch_data s_prefetch_data_pc_rel s_buffer_prefetch_data "
      "s_cbranch_cdbgsys s_cbranch_cdbguser s_cbranch_cdbgsys_or_user s_cbranch_cdbgsys_and_user",
      {do_nothing, kNoEffect});
}

}  // namespace hsarr::isa
