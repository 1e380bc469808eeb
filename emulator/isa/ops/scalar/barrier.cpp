// A workgroup's barrier. gfx12 splits it: a wave signals that it has come, goes on, and later waits until all have.
// Workgroup::release_barrier does the rest.

#include "emulator/isa/execute/workgroup.h"

namespace hsarr::isa {
namespace {

// The others serve trap handlers, or belong to later GPUs.
constexpr i32 kWorkgroupBarrier = -1;

bool names_workgroup_barrier(const Instruction& in) {
  return in.sources[0].kind == Operand::Kind::constant && static_cast<i32>(in.sources[0].constant) == kWorkgroupBarrier;
}

void signal_and_wait(const Instruction&, Gang& gang) {
  for (Wave& wave : gang.waves) {
    wave.barrier = Wave::Barrier::signalled;
    wave.state = Wave::State::at_barrier;
  }
}

void signal_barrier(const Instruction& in, Gang& gang) {
  if (!names_workgroup_barrier(in)) return;
  for (Wave& wave : gang.waves) wave.barrier = Wave::Barrier::signalled;
}

void signal_and_ask_if_first(const Instruction& in, Gang& gang) {
  for (Wave& wave : gang.waves) {
    wave.scc = names_workgroup_barrier(in) && gang.group->waves() > 1 && gang.group->barrier_state().signalled == 0;
    if (names_workgroup_barrier(in)) wave.barrier = Wave::Barrier::signalled;
  }
}

void wait_for_barrier(const Instruction& in, Gang& gang) {
  if (in.immediate != kWorkgroupBarrier) return;
  for (Wave& wave : gang.waves) {
    if (wave.barrier == Wave::Barrier::signalled) {
      wave.state = Wave::State::at_barrier;
    } else if (wave.barrier == Wave::Barrier::complete) {
      wave.barrier = Wave::Barrier::ahead;
    } else if (gang.group->waves() > 1) {  // Without its own signal, it waits for ever.
      wave.pc = in.pc;
      gang.turn->note_poll(in.pc);
      if (gang.turn->wait_detector) gang.turn->wait_detector->note_wait(gang);
    }
  }
}

void get_barrier_state(const Instruction& in, Gang& gang) {
  const auto [members, signalled] = gang.group->barrier_state();
  for (Wave& wave : gang.waves)
    wave.set(in.result.index, names_workgroup_barrier(in) ? signalled << 16 | members << 4 | 1 : 0);
}

}  // namespace

void add_barriers(SemanticsTable& table) {
  table.add("s_barrier", {signal_and_wait, kEndsBlock | kKnowsShorthand});
  table.add("s_barrier_signal", {signal_barrier, kSplitBarrier | kKnowsShorthand, Type::none, {Type::u32}});
  table.add("s_barrier_signal_isfirst",
            {signal_and_ask_if_first, kSplitBarrier | kWritesFlag, Type::none, {Type::u32}});
  table.add("s_barrier_wait", {wait_for_barrier, kEndsBlock | kKnowsShorthand});
  table.add("s_get_barrier_state", {get_barrier_state, kKnowsShorthand, Type::u32, {Type::u32}});
}

}  // namespace hsarr::isa
