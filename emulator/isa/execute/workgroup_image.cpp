// Saving a workgroup, and restoring it.

#include "emulator/isa/execute/workgroup.h"

namespace hsarr::isa {
namespace {

// Calls visit(file, index, place) for each register of each squad, with its place among the image's vectors.
void for_each_row(std::span<Squad> squads, const WorkgroupImage& image, auto visit) {
  for (size_t number = 0; number < squads.size(); ++number) {
    for (unsigned row = 0; row < image.vector_registers + image.accumulators; ++row) {
      visit(squads[number].vectors,
            row < image.vector_registers ? row : kFirstAccumulator + row - image.vector_registers,
            row * image.waves.size() * image.wave_size() + number * kRowLanes);
    }
  }
}

}  // namespace

WorkgroupImage Workgroup::save() {
  WorkgroupImage image{.threads = threads(),
                       .vector_registers = kernel_->vector_registers,
                       .accumulators = kernel_->accumulators,
                       .lds = lds_,
                       .private_memory = private_,
                       .private_size = kernel_->private_size,
                       .clock = clock_,
                       .patience = patience_};
  for (const Squad& squad : squads()) {
    image.squads_in_lockstep.push_back(squad.in_lockstep);
    for (unsigned i = 0; i < squad.wave_count; ++i) image.waves.push_back(squad.waves[squad.in_lockstep ? 0 : i]);
  }
  for (unsigned wave = 0; wave < waves(); ++wave) image.calls.push_back(observers_.call_stack(wave));
  image.vectors.resize(size_t{image.vector_registers + image.accumulators} * waves() * image.wave_size());
  for_each_row(squads(), image, [&](VectorFile& file, unsigned index, size_t place) {
    file.prepare_to_read(index);
    std::copy_n(file.row(index), file.lanes(), &image.vectors[place]);
  });
  return image;
}

void Workgroup::restore(const WorkgroupImage& image) {
  auto wave = image.waves.begin();
  auto in_lockstep = image.squads_in_lockstep.begin();
  for (Squad& squad : squads()) {
    squad.in_lockstep = *in_lockstep++;
    for (unsigned i = 0; i < squad.wave_count; ++i) squad.waves[i] = *wave++;
  }
  for (unsigned number = 0; number < waves(); ++number) observers_.call_stack(number) = image.calls[number];
  for_each_row(squads(), image, [&](VectorFile& file, unsigned index, size_t place) {
    file.replace_row(index);
    std::copy_n(&image.vectors[place], file.lanes(), file.row(index));
  });
  lds_ = image.lds;
  private_ = image.private_memory;
  clock_ = image.clock;
  patience_ = image.patience;
}

}  // namespace hsarr::isa
