#include "emulator/isa/execute/workgroup.h"

#include <numeric>

#include "emulator/isa/decode/decode.h"
#include "emulator/isa/decode/register_range.h"
#include "emulator/isa/execute/inexact.h"

namespace hsarr::isa {
namespace {

constexpr unsigned kLeastPatience = 4;
constexpr unsigned kMostPatience = 1024;

bool run_together(const Wave& a, const Wave& b) { return a.pc == b.pc && a.mode == b.mode && a.state == b.state; }

std::vector<OperandValue> operands_of(const Instruction& step, Gang& gang, unsigned lane) {
  gang.drop_shorthand();
  std::vector<OperandValue> operands;
  for (const Registers& read : dataflow_of(step, gang.wave_size).reads) {
    if (!read.is_vector && read.first == kScc) continue;
    OperandValue& operand = operands.emplace_back(OperandValue{read.name()});
    for (unsigned index = read.first; index < read.end(); ++index) {
      operand.words.push_back(read.is_vector ? gang.row(index)[lane] : gang.wave_of(lane).scalars[index]);
    }
  }
  return operands;
}

}  // namespace

void Workgroup::start(const Kernel& kernel, u64 index) {
  kernel_ = &kernel;
  index_ = index;
  id_ = kernel.workgroup_id(index);
  std::array<u32, 3> size = kernel.launch.workgroup;  // The last on each axis may be smaller.
  for (unsigned axis = 0; axis < 3; ++axis) {
    size[axis] = std::min(size[axis], kernel.launch.grid[axis] - id_[axis] * size[axis]);
  }
  thread_ids_.number(size);
  const unsigned threads = thread_ids_.count();
  squad_count_ = align_up(threads, kRowLanes) / kRowLanes;
  if (squads_.size() < squad_count_) squads_.resize(squad_count_);
  for (unsigned first = 0; first < threads; first += kRowLanes) {
    Squad& squad = squads_[first / kRowLanes];
    kernel.start_waves(squad, id_, first, threads);
    kernel.clear_vectors(squad);
    thread_ids_.assign(kernel, first, squad.vectors);
  }
  lds_.assign(kernel.lds_size, std::byte{0});
  private_.assign(align_up(threads, kernel.first_wave.size) * kernel.private_size, std::byte{0});
  clock_ = {};
  patience_ = kLeastPatience;
  observers_.start(*this);
  minds_inexact_ = kernel.launch.chaos || !observers_.empty();
  std::iota(squad_order_.begin(), squad_order_.end(), 0);
  std::iota(wave_order_.begin(), wave_order_.end(), 0);
  if (kernel.launch.chaos) stir(Noise(*kernel.launch.chaos, index));
}

void Workgroup::lend_to(Observer* observer) {
  observers_.replace_with(observer);
  minds_inexact_ = kernel_->launch.chaos || observer;
}

// Leaves stale bytes in all that a GPU does not set up, and parts the waves so that they can run in any order.
void Workgroup::stir(Noise noise) {
  const unsigned first_scalar = kernel_->initial_scalars(), first_vector = kernel_->initial_vectors();
  noise.fill(std::span(lds_));
  noise.fill(std::span(private_));
  for (Squad& squad : squads()) {
    squad.leave_lockstep();
    for (Wave& wave : squad.distinct_waves()) {
      noise.fill(std::span(&wave.scalars[first_scalar], &wave.scalars[kVcc + 2]));
    }
    const auto fill_rows = [&](unsigned first, unsigned end) {
      for (unsigned row = first; row < end; ++row) {
        squad.vectors.replace_row(row);
        noise.fill(std::span(squad.vectors.row(row), squad.vectors.lanes()));
      }
    };
    fill_rows(first_vector, kernel_->vector_registers);
    fill_rows(kFirstAccumulator, kFirstAccumulator + kernel_->accumulators);
    squad.vectors.prepare_to_change_any();
  }
  noise.shuffle(std::span(squad_order_).first(squad_count_));
  noise.shuffle(std::span(wave_order_).first(squads_[0].wave_count));
}

Gang Workgroup::gang_at(Squad& squad, size_t first_wave) {
  const std::span<Wave> rest = squad.distinct_waves().subspan(first_wave);
  const Wave& leader = rest[0];
  size_t count = 1;
  while (count < rest.size() && !kernel_->launch.chaos && run_together(leader, rest[count])) ++count;
  const bool is_whole_squad = squad.in_lockstep || count == squad.wave_count;
  const unsigned first_lane = first_wave * leader.size;
  Gang gang{.squad = &squad,
            .waves = rest.first(count),
            .vectors = squad.vectors.row(0) + first_lane,
            .lanes = static_cast<unsigned>((is_whole_squad ? squad.wave_count : count) * leader.size),
            .wave_size = leader.size,
            .first_thread = static_cast<unsigned>(&squad - squads_.data()) * kRowLanes + first_lane,
            .may_use_shorthand = is_whole_squad,
            .running = kernel_,
            .lds = lds_,
            .group = this,
            .observers = observers_.empty() ? nullptr : &observers_};
  gang.copy_exec();
  return gang;
}

Workgroup::Progress Workgroup::run(Turn& turn, MemoryView& memory, CodeCache& code) {
  memory.use_scratch(private_, u64{kernel_->private_size} * kernel_->first_wave.size);
  for (const u64 end = clock_.ticks() + kTurnLength; clock_.ticks() < end;) {
    bool any_ran = false, all_wait = true;
    for (const unsigned number : std::span(squad_order_).first(squad_count_)) {
      Squad& squad = squads_[number];
      for (size_t i = 0; i < squads_[0].wave_count; ++i) {
        const size_t wave = wave_order_[i];
        if (wave >= squad.distinct_waves().size() || squad.waves[wave].state != Wave::State::running) continue;
        Gang gang = gang_at(squad, wave);
        gang.turn = &turn;
        gang.memory = &memory;
        try {
          all_wait &= !run_gang(gang, code);
        } catch (const Fault& fault) {
          turn.halt().stop = stop_for(fault, gang);
          turn.halt().stopped = true;
          return Progress::running;
        }
        any_ran = true;
        i += gang.waves.size() - 1;
      }
    }
    if (!any_ran && !release_barrier(turn)) return Progress::finished;
    if (any_ran && is_gfx12(kernel_->launch.gpu) && has_wave_within_barrier() && release_barrier(turn))
      all_wait = false;
    if (!any_ran && turn.wait_detector) turn.wait_detector->note_barrier(clock_.ticks());
    if (any_ran && all_wait) {
      // What looks like waiting may be a long computation, so each time the workgroup is given longer.
      patience_ = std::min(2 * patience_, kMostPatience);
      return Progress::waiting;
    }
    if (!any_ran) patience_ = kLeastPatience;
  }
  return Progress::running;
}

// Runs until the waves part, stop or have had their slice. False if they only poll.
bool Workgroup::run_gang(Gang& gang, CodeCache& code) {
  const Wave& leader = gang.waves[0];
  const u64 end = clock_.ticks() + kSliceLength;
  gang.turn->start_slice();
  current_ = nullptr;
  for (Block* block = &code.block_at(leader.pc, *gang.memory);;) {
    gang.mode = leader.mode;
    for (Wave& wave : gang.waves) wave.pc = block->end_pc;
    if (gang.mode.indexes_registers() || observers_.see_everything() ||
        block->vector_registers > kernel_->allocated_vectors || (minds_inexact_ && block->is_inexact)) [[unlikely]] {
      run_block_slowly(*block, gang);
    } else {
      for (const Instruction& step : block->steps) {
        current_ = &step;
        step.execute(step, gang);
      }
    }
    current_ = nullptr;
    clock_.advance(block->length);
    if (block->jump && observers_.follow_calls()) observers_.note_jump(gang, *block->jump, block->end_pc - 4);

    if (leader.state != Wave::State::running) return true;
    for (const Wave& wave : gang.waves.subspan(1)) {
      if (!run_together(leader, wave)) return true;
    }
    if (gang.turn->idle_polls() >= patience_) return false;
    if (clock_.ticks() >= end) return gang.turn->idle_polls() < kLeastPatience;
    block = &code.successor(*block, leader.pc, *gang.memory);
  }
}

void Workgroup::run_block_slowly(const Block& block, Gang& gang) {
  gang.drop_shorthand();
  gang.may_use_shorthand = false;
  const bool is_altered = gang.mode.indexes_registers() || block.vector_registers > kernel_->allocated_vectors;
  for (size_t i = 0; i < block.steps.size(); ++i) {
    const Instruction& step = block.steps[i];
    current_ = &step;
    if (is_altered || (step.can_run() && step.operation->has(kRelativeSource | kRelativeResult))) {
      run_altered_step(step, gang);
    } else {
      run_step_slowly(step, block.flows.empty() ? nullptr : &block.flows[i], gang);
    }
  }
}

// For a step whose registers may not be those that it names. M0 may then choose others in each wave.
void Workgroup::run_altered_step(const Instruction& plain, Gang& gang) {
  const auto run_in = [&](Gang& part) {
    const u32 m0 = part.waves[0].scalars[kM0];
    const Instruction step = within_allocation(
        gang.mode.indexes_registers() ? with_indexed_registers(plain, m0) : plain, kernel_->allocated_vectors);
    if (!observers_.see_everything()) return run_step_slowly(step, nullptr, part);
    const Dataflow flow = dataflow_of(step, gang.wave_size, m0);
    run_step_slowly(step, &flow, part);
  };
  if (gang.agrees_on<u32>({.kind = Operand::Kind::scalar, .index = kM0})) return run_in(gang);
  for (unsigned i = 0; i < gang.waves.size(); ++i) {
    Gang single = gang.only_wave(i);
    run_in(single);
  }
  gang.copy_exec();
}

// `flow` is null unless observers see everything.
void Workgroup::run_step_slowly(const Instruction& step, const Dataflow* flow, Gang& gang) {
  bool is_stirred = false;
  if (const std::optional<Inexact::Cause> cause = cause_of_doubt(step)) {
    observers_.tell(&Observer::inexact, step, *cause);
    is_stirred = *cause == Inexact::Cause::approximation && kernel_->launch.chaos && step.result.is_vector();
  }
  const Handler execute = is_stirred ? execute_with_other_last_bits : step.execute;
  if (!flow || !step.can_run() || step.operation->has(kChore)) return execute(step, gang);
  const Step shown{step, *flow, gang};
  observers_.tell(&Observer::before, shown);
  execute(step, gang);
  observers_.tell(&Observer::after, shown);
}

Workgroup::BarrierState Workgroup::barrier_state() const {
  BarrierState state;
  for (const Squad& squad : std::span(squads_).first(squad_count_)) {
    for (const Wave& wave : std::span(squad.waves).first(squad.in_lockstep ? 1 : squad.wave_count)) {
      const unsigned count = wave.state == Wave::State::ended ? 0 : squad.in_lockstep ? squad.wave_count : 1;
      state.members += count;
      if (wave.barrier == Wave::Barrier::signalled) state.signalled += count;
    }
  }
  return state;
}

// One that has signalled and runs on may be waiting for what the others do behind the barrier.
bool Workgroup::has_wave_within_barrier() {
  const auto is_within = [](const Wave& wave) {
    return wave.state == Wave::State::running && wave.barrier == Wave::Barrier::signalled;
  };
  return std::ranges::any_of(squads(),
                             [&](Squad& squad) { return std::ranges::any_of(squad.distinct_waves(), is_within); });
}

bool Workgroup::release_barrier(Turn& turn) {
  if (const auto [members, signalled] = barrier_state(); members == 0 || signalled < members) return false;
  for (Squad& squad : squads()) {
    for (Wave& wave : squad.distinct_waves()) {
      const bool waits = wave.state == Wave::State::at_barrier;
      wave.barrier = waits ? Wave::Barrier::ahead : Wave::Barrier::complete;
      if (waits) wave.state = Wave::State::running;
    }
  }
  if (observers_.see_everything()) observers_.tell(&Observer::barrier, turn);
  return true;
}

Stop Workgroup::stop_for(const Fault& fault, Gang& gang) const {
  unsigned lane = 0;
  while (lane < gang.lanes && !gang.is_active(lane)) ++lane;
  const unsigned thread = fault.thread == Fault::kFirstActive ? gang.first_thread + lane % gang.lanes : fault.thread;
  const Place place{current_ ? current_->pc : gang.waves[0].pc, id_, thread,
                    std::string(current_ ? current_->name : "")};
  Stop stop{fault.kind, place, fault.address, fault.is_write, fault.trap_id};
  if (current_) stop.operands = operands_of(*current_, gang, thread - gang.first_thread);
  return stop;
}

void Workgroup::list_waves(std::vector<WaveState>& states, MemoryView& memory) const {
  const unsigned size = kernel_->first_wave.size;
  for (unsigned first = 0; first < thread_ids_.count(); first += size) {
    const Squad& squad = squads_[first / kRowLanes];
    const Wave& wave = squad.waves[squad.in_lockstep ? 0 : first % kRowLanes / size];
    if (wave.state == Wave::State::ended) continue;
    const bool at_barrier = wave.state == Wave::State::at_barrier;
    Place place{at_barrier ? wave.pc - 4 : wave.pc, id_, first + wave.first_active_lane()};
    if (const auto code = memory.rest_of_mapping(place.pc); !code.empty()) {
      std::vector<Instruction> steps;
      decode(kernel_->launch.gpu, code, place.pc, steps);
      place.operation = steps[0].name;
    }
    states.push_back({place, at_barrier});
  }
}

}  // namespace hsarr::isa
