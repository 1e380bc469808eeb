#pragma once

// How a launch's waves start, according to the kernel's descriptor.

#include "emulator/isa/execute/gang.h"
#include "emulator/isa/execute/memory_view.h"

namespace hsarr::isa {

constexpr unsigned kMostThreads = 1024;

struct Kernel {
  // Throws a Fault if the descriptor is out of reach, or the launch is more than a GPU can hold.
  Kernel(const Launch& launch, MemoryView& memory);

  // Together these start the squad that has `first_thread`, of `threads` in workgroup `id`.
  void start_waves(Squad& squad, const std::array<u32, 3>& id, unsigned first_thread, unsigned threads) const;
  void clear_vectors(Squad& squad) const;
  unsigned set_workgroup_id(Wave& wave, const std::array<u32, 3>& id) const;  // Gives the first scalar after it.

  // How many registers a wave finds set, at most. After the user's scalars come the workgroup's ids and size, and the
  // wave's offset in scratch.
  unsigned initial_scalars() const { return first_system_scalar + 5; }
  unsigned initial_vectors() const { return packs_thread_ids ? 1 : thread_id_dimensions; }

  bool holds_workgroup_id(unsigned scalar) const;

  std::array<u32, 3> workgroup_id(u64 index) const;
  u64 bytes_per_workgroup() const;

  const Launch& launch;
  Wave first_wave;         // All but the registers that say which wave it is.
  AddressRange preloaded;  // The arguments that are in its registers.
  unsigned first_preloaded_scalar = 0, first_system_scalar = 0;
  std::array<bool, 3> has_workgroup_id{};
  bool has_ids_in_trap_temporaries = false;  // And not after the user's scalars.
  bool has_workgroup_info = false;
  bool has_private_base = false;  // In the first two scalar registers. It is another for each wave.
  unsigned thread_id_dimensions = 1;
  bool packs_thread_ids = false;
  unsigned vector_registers = 0;
  unsigned accumulators = 0;
  unsigned allocated_vectors = 0, allocated_scalars = 0;  // The hardware hands out registers in larger blocks.
  u32 lds_size = 0;
  u32 private_size = 0;  // For each lane.
  std::array<u32, 3> workgroups{};
  u64 workgroup_count = 0;
};

}  // namespace hsarr::isa
