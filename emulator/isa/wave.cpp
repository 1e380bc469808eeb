#include "emulator/isa/wave.h"

namespace hsarr::isa {

bool Wave::condition(Operand::Kind kind) const {
  if (kind == Operand::Kind::vcc_is_zero) return mask(kVcc) == 0;
  if (kind == Operand::Kind::exec_is_zero) return mask(kExec) == 0;
  return kind == Operand::Kind::scc && scc;
}

u32 Gang::read(const Operand& operand, unsigned lane, unsigned dword) const {
  if (operand.is_vector()) return row(operand.index + dword)[lane];
  return dword < 2 ? field(wave_of(lane).read<u64>(operand), 32 * dword, 32) : 0;
}

void Gang::read_mask(const Operand& operand, LaneMask& mask) const {
  u32* chunk = mask.data();
  for (const Wave& wave : waves) {
    *chunk++ = wave.read<u32>(operand);
    if (wave_size == 64)
      *chunk++ = operand.kind == Operand::Kind::scalar ? wave.scalars[operand.index + 1] : operand.constant >> 32;
  }
}

void Gang::write_mask(unsigned index, const LaneMask& mask) const {
  const u32* chunk = mask.data();
  for (Wave& wave : waves) {
    wave.scalars[index] = *chunk++;
    if (wave_size == 64) wave.scalars[index + 1] = *chunk++;
  }
}

void Gang::copy_exec() {
  u32* chunk = active.data();
  u32 everywhere = ~0U;
  for (const Wave& wave : waves) {
    everywhere &= * chunk++ = wave.scalars[kExec];
    if (wave_size == 64) everywhere &= * chunk++ = wave.scalars[kExec + 1];
  }
  all_active = everywhere == ~0U;
}

Gang Gang::only_wave(unsigned index) const {
  Gang single = *this;
  single.waves = waves.subspan(index, 1);
  single.vectors += index * wave_size;
  single.first_thread += index * wave_size;
  single.lanes = wave_size;
  single.copy_exec();
  return single;
}

}  // namespace hsarr::isa
