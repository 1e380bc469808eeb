#include "emulator/isa/execute/thread_ids.h"

namespace hsarr::isa {

void ThreadIds::renumber(const std::array<u32, 3>& size, unsigned workgroups) {
  size_ = size;
  workgroups_ = workgroups;
  u32* id = packed_.data();
  for (u32 z = 0; z < size[2]; ++z) {
    for (u32 y = 0; y < size[1]; ++y) {
      for (u32 x = 0; x < size[0]; ++x) *id++ = x | y << 10 | z << 20;
    }
  }
  for (unsigned i = 1; i < workgroups; ++i) id = std::copy_n(packed_.data(), count(), id);
  const size_t lanes = align_up(count() * workgroups, 64);  // Enough for either size of wave.
  std::fill(id, packed_.data() + lanes, 0);
  for (size_t first = 0; first < lanes; first += kRowLanes) {
    patterns_[first / kRowLanes] = find_pattern(&packed_[first], std::min<size_t>(kRowLanes, lanes - first));
  }
}

void ThreadIds::assign(const Kernel& kernel, unsigned first_thread, VectorFile& file) const {
  const bool stay_packed = kernel.packs_thread_ids || size_[1] * size_[2] == 1;
  const u32 mask = stay_packed ? ~0U : low_bits(10);
  const Pattern& packed = patterns_[first_thread / kRowLanes];
  for (unsigned axis = 0; axis < (stay_packed ? 1 : kernel.thread_id_dimensions); ++axis) {
    const Pattern ids = stay_packed ? packed : packed >> Pattern::uniform(10 * axis) & Pattern::uniform(mask);
    if (ids.is_valid()) {
      file.assign(axis, ids);
      continue;
    }
    file.replace_row(axis);
    std::transform(&packed_[first_thread], &packed_[first_thread] + file.lanes(), file.row(axis),
                   [=](u32 id) { return id >> (10 * axis) & mask; });
  }
}

}  // namespace hsarr::isa
