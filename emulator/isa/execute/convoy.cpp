#include "emulator/isa/execute/convoy.h"

#include "emulator/isa/execute/turn.h"

namespace hsarr::isa {
namespace {

// With one wave to a workgroup, it has nobody to wait for.
bool is_barrier(const Instruction& step) {
  return step.name == "s_barrier" || step.name == "s_barrier_signal" || step.name == "s_barrier_wait";
}

// Whether all that it reads and writes is the wave's own, or goes through the ledger.
bool suits_convoy(const Instruction& step, unsigned wave_size) {
  if (!step.can_run() || step.coherent || step.to_lds || step.operation->atomic || step.reads_wave_number())
    return false;
  const Semantics& operation = *step.operation;
  switch (dataflow_of(step, wave_size).unit) {
    case Dataflow::Unit::other:
    case Dataflow::Unit::barrier:
      return operation.has(kChore) || step.name == "s_endpgm" || is_barrier(step);
    case Dataflow::Unit::memory:
      if (step.format == Format::smem) return step.name.starts_with("s_load_");
      if (step.format == Format::ds) return operation.move_by_pattern != nullptr;
      return step.format == Format::flat && operation.has(kKnowsShorthand);
    default:
      return true;
  }
}

// Null if the block has a step that does not suit.
const std::vector<const Instruction*>* steps_of(Block& block) {
  if (!block.suits_convoy) {
    const auto suits = [&](const Instruction& step) { return suits_convoy(step, block.decoding.wave_size); };
    block.suits_convoy = std::ranges::all_of(block.steps, suits);
    for (const Instruction& step : block.steps) {
      if (!is_barrier(step)) block.convoy_steps.push_back(&step);
    }
  }
  return *block.suits_convoy ? &block.convoy_steps : nullptr;
}

}  // namespace

unsigned Convoy::size_for(const Kernel& kernel) {
  const Launch& launch = kernel.launch;
  u32 threads = 1;
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (launch.grid[axis] % launch.workgroup[axis] != 0) return 0;
    threads *= launch.workgroup[axis];
  }
  const bool is_plain = launch.observations.empty() && !launch.chaos && !launch.follows_calls;
  return is_plain && threads == kernel.first_wave.size ? kRowLanes / threads : 0;
}

void Convoy::start(const Kernel& kernel, u64 first) {
  const unsigned size = kernel.first_wave.size;
  kernel.start_waves(squad_, kernel.workgroup_id(first), 0, size);
  squad_.wave_count = kRowLanes >> std::countr_zero(size);
  squad_.in_lockstep = true;
  squad_.leave_lockstep();
  for (unsigned i = 1; i < squad_.wave_count; ++i)
    kernel.set_workgroup_id(squad_.waves[i], kernel.workgroup_id(first + i));
  kernel.clear_vectors(squad_);
  thread_ids_.number(kernel.launch.workgroup, squad_.wave_count);
  thread_ids_.assign(kernel, 0, squad_.vectors);
  lds_.assign(size_t{kernel.lds_size} * squad_.wave_count, std::byte{0});
  ledger_.clear();
}

u64 Convoy::run(const Kernel& kernel, u64 first, MemoryView& memory, CodeCache& code) {
  start(kernel, first);
  memory.use_scratch({}, 0);
  Halt halt;
  Turn turn({}, halt);
  Gang gang{.squad = &squad_,
            .waves = squad_.distinct_waves(),
            .vectors = squad_.vectors.row(0),
            .lanes = kRowLanes,
            .wave_size = kernel.first_wave.size,
            .may_use_shorthand = true,
            .running = &kernel,
            .lds = std::span(lds_).first(kernel.lds_size),
            .lds_pitch = kernel.lds_size,
            .turn = &turn,
            .memory = &memory,
            .ledger = &ledger_};
  gang.copy_exec();
  try {
    const u64 instructions = run_gang(gang, code);
    return instructions != 0 && ledger_.settle(squad_.wave_count) ? instructions : 0;
  } catch (const Fault&) {
    return 0;
  }
}

// Each workgroup must end within the turn that it would have had.
u64 Convoy::run_gang(Gang& gang, CodeCache& code) {
  const Wave& leader = gang.waves[0];
  u64 instructions = 0;
  for (Block* block = &code.block_at(leader.pc, *gang.memory);;
       block = &code.successor(*block, leader.pc, *gang.memory)) {
    const auto* steps = steps_of(*block);
    instructions += block->length;
    if (!steps || block->vector_registers > gang.kernel().allocated_vectors || instructions >= kTurnLength) return 0;
    gang.mode = leader.mode;
    for (Wave& wave : gang.waves) wave.pc = block->end_pc;
    for (const Instruction* step : *steps) step->execute(*step, gang);
    if (leader.state == Wave::State::ended) return instructions;
    const auto has_parted = [&](const Wave& wave) { return wave.pc != leader.pc; };
    if (ledger_.is_spoiled() || std::ranges::any_of(gang.waves, has_parted)) return 0;
  }
}

}  // namespace hsarr::isa
