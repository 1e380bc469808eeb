#include "emulator/isa/execute/gang.h"

#include "emulator/isa/execute/workgroup.h"

namespace hsarr::isa {
namespace {

// The mask of a gang whose waves all have these bits.
LaneMask repeated(u64 bits, unsigned wave_size) {
  const u64 two_chunks = wave_size == 64 ? bits : (bits & low_bits(32)) * 0x1'0000'0001;
  return std::bit_cast<LaneMask>(std::array{two_chunks, two_chunks, two_chunks, two_chunks});
}

}  // namespace

void Squad::leave_lockstep() {
  if (in_lockstep) std::fill_n(&waves[1], wave_count - 1, waves[0]);
  in_lockstep = false;
}

Processor Gang::gpu() const { return kernel().launch.gpu; }

u32 Gang::read(const Operand& operand, unsigned lane, unsigned dword) const {
  if (operand.is_vector()) return row(operand.index + dword)[lane];
  return dword < 2 ? field(wave_of(lane).read<u64>(operand), 32 * dword, 32) : 0;
}

void Gang::read_mask(const Operand& operand, LaneMask& mask) const {
  if (waves.size() == 1) {
    mask = repeated(waves[0].read_mask(operand), wave_size);
    return;
  }
  u32* chunk = mask.data();
  for (const Wave& wave : waves) {
    const u64 bits = wave.read_mask(operand);
    *chunk++ = bits;
    if (wave_size == 64) *chunk++ = bits >> 32;
  }
}

void Gang::write_mask(unsigned index, const LaneMask& mask) {
  const auto* end = mask.begin() + lanes / kChunk;
  if (squad->in_lockstep && !std::equal(mask.begin() + wave_size / kChunk, end, mask.begin(), std::equal_to{})) {
    leave_lockstep();
  }
  const u32* chunk = mask.data();
  for (Wave& wave : waves) {
    wave.set_mask(index, wave_size == 64 ? chunk[0] | u64{chunk[1]} << 32 : chunk[0]);
    chunk += wave_size / kChunk;
  }
}

void Gang::write_scalar(unsigned index, const LaneMask& by_wave) {
  const auto* end = by_wave.begin() + lanes / wave_size;
  if (squad->in_lockstep && !std::equal(by_wave.begin() + 1, end, by_wave.begin(), std::equal_to{})) leave_lockstep();
  for (size_t i = 0; i < waves.size(); ++i) waves[i].scalars[index] = by_wave[i];
}

void Gang::copy_exec() {
  u64 everywhere = low_bits(wave_size);
  for (const Wave& wave : waves) everywhere &= wave.mask(kExec);
  all_active = everywhere == low_bits(wave_size);
  all_active ? active.fill(~0U) : read_mask({.kind = Operand::Kind::scalar, .index = kExec}, active);
}

Gang Gang::only_wave(unsigned index) const {
  Gang single = *this;
  single.waves = waves.subspan(index, 1);
  single.vectors += index * wave_size;
  single.first_thread += index * wave_size;
  single.lanes = wave_size;
  single.lds = {lds.data() + size_t{index} * lds_pitch, lds.size()};
  single.may_use_shorthand = false;
  single.copy_exec();
  return single;
}

Pattern Gang::pattern_by_wave(const Operand& operand) const {
  if (operand.kind != Operand::Kind::scalar || lanes != kRowLanes) return Pattern::none();
  const u32 first = waves[0].scalars[operand.index], step = waves[1].scalars[operand.index] - first;
  for (u32 i = 2; i < waves.size(); ++i) {
    if (waves[i].scalars[operand.index] != first + i * step) return Pattern::none();
  }
  const Pattern pattern = Pattern::uniform(first) + Pattern::by_wave(wave_size, step);
  return pattern.is_valid() ? pattern : Pattern::none();
}

void Gang::drop_shorthand() {
  if (squad->in_lockstep) leave_lockstep();
  file().prepare_to_change_any();
}

void Gang::number_waves() {
  if (squad->in_lockstep) leave_lockstep();
  for (unsigned i = 0; i < waves.size(); ++i) waves[i].scalars[kWaveNumber] = (first_thread / wave_size + i) << 25;
}

void Gang::leave_lockstep() {
  squad->leave_lockstep();
  waves = squad->distinct_waves();
}

}  // namespace hsarr::isa
