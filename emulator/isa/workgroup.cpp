#include "emulator/isa/workgroup.h"

#include "emulator/isa/decode.h"
#include "emulator/isa/ops/vector_alu.h"

namespace hsarr::isa {
namespace {

// In instructions. Fixed, so that the order in which things happen does not depend on the host.
constexpr u64 kSliceLength = 2'000;
constexpr u64 kTurnLength = 20'000;
constexpr unsigned kLeastPatience = 4;
constexpr unsigned kMostPatience = 1024;

bool run_together(const Wave& a, const Wave& b) { return a.pc == b.pc && a.mode == b.mode && a.state == b.state; }

// The value is an argument so that this does not become a string instruction, which is slow on short rows.
void fill_rows(u32* rows, size_t count, size_t lanes, u32 value) {
  for (u32* row = rows; row < rows + count * kRowStride; row += kRowStride) {
    for (size_t first = 0; first < lanes; first += kChunk) fill_chunk(row + first, value);
  }
}

const auto kFillRows = widest<fill_rows>();

// Between s_set_gpr_idx_on and _off, M0 says which operands of vector instructions are displaced, and how far.
Instruction with_indexed_registers(Instruction step, u32 m0) {
  if (step.format < Format::vop1 || step.format > Format::vop3p) return step;
  const std::array operands = {&step.sources[0], &step.sources[1], &step.sources[2], &step.result};
  for (unsigned i = 0; i < operands.size(); ++i) {
    if (!operands[i]->is_vector() || !field(m0, 12 + i)) continue;
    operands[i]->index = std::min<unsigned>(operands[i]->index + field(m0, 0, 8), kSpareVector);
  }
  return step;
}

}  // namespace

// calloc, since it need not touch the pages, and most kernels use few of them.
void Workgroup::RegisterFile::allocate() {
  if (storage_) return;
  using Storage = Rows<kVectorRegisters>;
  size_t size = sizeof(Storage) + alignof(Storage);
  storage_.reset(std::calloc(size, 1));
  void* start = storage_.get();
  if (!start) throw std::bad_alloc();
  first_ = static_cast<u32*>(std::align(alignof(Storage), sizeof(Storage), start, size));
}

void Workgroup::start(const Kernel& kernel, u64 index) {
  kernel_ = &kernel;
  id_ = kernel.workgroup_id(index);
  std::array<u32, 3> size = kernel.launch.workgroup;  // The last on each axis may be smaller.
  for (unsigned axis = 0; axis < 3; ++axis) {
    size[axis] = std::min(size[axis], kernel.launch.grid[axis] - id_[axis] * size[axis]);
  }
  start_waves(size[0] * size[1] * size[2]);
  start_vectors(size);
  lds_.assign(kernel.lds_size, std::byte{0});
  private_.assign(waves_.size() * kernel.first_wave.size * kernel.private_size, std::byte{0});
  executed_ = 0;
  patience_ = kLeastPatience;
  if (kernel.launch.track_nans) nans_ = {};
}

void Workgroup::start_waves(unsigned threads) {
  const unsigned wave_size = kernel_->first_wave.size;
  waves_.assign((threads + wave_size - 1) / wave_size, kernel_->first_wave);
  for (unsigned i = 0; i < waves_.size(); ++i) {
    Wave& wave = waves_[i];
    wave.set(kExec, low_bits(std::min(wave_size, threads - i * wave_size)));
    unsigned next = kernel_->first_system_scalar;
    for (unsigned axis = 0; axis < 3; ++axis) {
      if (kernel_->has_workgroup_id[axis]) wave.scalars[next++] = id_[axis];
    }
    if (kernel_->has_workgroup_info) wave.scalars[next] = u32{i == 0} << 31 | i << 20 | i << 6 | waves_.size();
  }
}

void Workgroup::number_threads(const std::array<u32, 3>& size) {
  numbered_size_ = size;
  u32* id = thread_ids_.data();
  for (u32 z = 0; z < size[2]; ++z) {
    for (u32 y = 0; y < size[1]; ++y) {
      for (u32 x = 0; x < size[0]; ++x) *id++ = x | y << 10 | z << 20;
    }
  }
  std::fill_n(id, -(id - thread_ids_.data()) & 63, 0);
}

void Workgroup::start_vectors(const std::array<u32, 3>& size) {
  if (size != numbered_size_) number_threads(size);
  const unsigned all_lanes = waves_.size() * kernel_->first_wave.size;
  for (unsigned first = 0; first < all_lanes; first += kRowLanes) {
    auto& file = files_[first / kRowLanes];
    file.allocate();
    const unsigned lanes = std::min(kRowLanes, all_lanes - first);
    kFillRows(file[1], kernel_->vector_registers - 1, lanes, 0);
    kFillRows(file[kFirstAccumulator], kernel_->accumulators, lanes, 0);
    if (kernel_->packs_thread_ids || size[1] * size[2] == 1) {
      std::copy_n(&thread_ids_[first], lanes, file[0]);
      continue;
    }
    for (unsigned axis = 0; axis < kernel_->thread_id_dimensions; ++axis) {
      u32* ids = file[axis];
      for (unsigned lane = 0; lane < lanes; ++lane) ids[lane] = thread_ids_[first + lane] >> (10 * axis) & 1023;
    }
  }
}

Gang Workgroup::gang_at(size_t first_wave) {
  const Wave& leader = waves_[first_wave];
  const unsigned first_thread = first_wave * leader.size;
  const unsigned room = kRowLanes - first_thread % kRowLanes;
  size_t count = 1;
  while (first_wave + count < waves_.size() && count * leader.size < room &&
         run_together(leader, waves_[first_wave + count])) {
    ++count;
  }
  Gang gang{.waves = std::span(waves_).subspan(first_wave, count),
            .vectors = files_[first_thread / kRowLanes][0] + first_thread % kRowLanes,
            .lanes = static_cast<unsigned>(count * leader.size),
            .wave_size = leader.size,
            .first_thread = first_thread,
            .group = this,
            .nans = kernel_->launch.track_nans ? &nans_ : nullptr};
  gang.copy_exec();
  return gang;
}

Workgroup::Progress Workgroup::run(Turn& turn, Memory& memory, CodeCache& code) {
  for (const u64 end = executed_ + kTurnLength; executed_ < end;) {
    bool any_ran = false, all_wait = true;
    for (size_t i = 0; i < waves_.size(); ++i) {
      if (waves_[i].state != Wave::State::running) continue;
      Gang gang = gang_at(i);
      gang.turn = &turn;
      gang.memory = &memory;
      try {
        all_wait &= !run_gang(gang, code);
      } catch (const Fault& fault) {
        turn.findings().stop = stop_for(fault, gang);
        turn.findings().stopped = true;
        return Progress::running;
      }
      any_ran = true;
      i += gang.waves.size() - 1;
    }
    if (!any_ran && !release_barrier()) return Progress::finished;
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
  const u64 end = executed_ + kSliceLength;
  gang.turn->note_change();
  current_ = nullptr;
  for (Block* block = &code.block_at(leader.pc, *gang.memory);;) {
    gang.mode = leader.mode;
    for (Wave& wave : gang.waves) wave.pc = block->end_pc;
    if (gang.mode.indexes_registers() || gang.nans) [[unlikely]] {
      run_block_slowly(*block, gang);
    } else {
      for (const Instruction& step : block->steps) {
        current_ = &step;
        step.execute(step, gang);
      }
    }
    current_ = nullptr;
    executed_ += block->length;

    if (leader.state != Wave::State::running) return true;
    for (const Wave& wave : gang.waves.subspan(1)) {
      if (!run_together(leader, wave)) return true;
    }
    if (gang.turn->idle_polls() >= patience_) return false;
    if (executed_ >= end) return gang.turn->idle_polls() < kLeastPatience;
    block = &code.successor(*block, leader.pc, *gang.memory);
  }
}

void Workgroup::run_block_slowly(const Block& block, Gang& gang) {
  for (const Instruction& step : block.steps) {
    current_ = &step;
    if (!gang.mode.indexes_registers()) {
      nans_.execute(step, gang);
      continue;
    }
    for (unsigned i = 0; i < gang.waves.size(); ++i) {
      Gang single = gang.only_wave(i);
      single.nans = nullptr;
      step.execute(with_indexed_registers(step, single.waves[0].scalars[kM0]), single);
    }
    gang.copy_exec();
  }
}

bool Workgroup::release_barrier() {
  bool released = false;
  for (Wave& wave : waves_) {
    if (wave.state != Wave::State::at_barrier) continue;
    wave.state = Wave::State::running;
    released = true;
  }
  return released;
}

Stop Workgroup::stop_for(const Fault& fault, const Gang& gang) const {
  unsigned lane = 0;
  while (lane < gang.lanes && !gang.is_active(lane)) ++lane;
  const unsigned thread = fault.thread == Fault::kFirstActive ? gang.first_thread + lane % gang.lanes : fault.thread;
  const Place place{current_ ? current_->pc : gang.waves[0].pc, id_, thread,
                    std::string(current_ ? current_->name : "")};
  return {fault.kind, place, fault.address, fault.is_write, fault.trap_id};
}

void Workgroup::list_waves(std::vector<WaveState>& states, Memory& memory) const {
  for (unsigned i = 0; i < waves_.size(); ++i) {
    const Wave& wave = waves_[i];
    if (wave.state == Wave::State::ended) continue;
    const bool at_barrier = wave.state == Wave::State::at_barrier;
    Place place{at_barrier ? wave.pc - 4 : wave.pc, id_, i * wave.size + std::countr_zero(wave.mask(kExec)) % 64};
    if (const auto code = memory.rest_of_mapping(place.pc); !code.empty()) {
      std::vector<Instruction> steps;
      decode(kernel_->launch.gpu, code, place.pc, steps);
      place.operation = steps[0].name;
    }
    states.push_back({place, at_barrier});
  }
}

}  // namespace hsarr::isa
