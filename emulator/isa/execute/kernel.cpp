#include "emulator/isa/execute/kernel.h"

namespace hsarr::isa {
namespace {

constexpr u32 kMostScratchPerWave = 8 << 20;
constexpr u16 kWorkgroupZAndY = kFirstTrapTemporary + 7, kWorkgroupX = kFirstTrapTemporary + 9;

// The legacy amd_kernel_code_t has these fields in the same places.
struct KernelDescriptor {
  std::array<u32, 4> unused;
  i64 entry_offset;
  std::array<u32, 5> reserved;
  u32 resources3, resources1, resources2;
  u16 properties;
  u16 kernarg_preload;
  u32 padding;
};
static_assert(sizeof(KernelDescriptor) == 64);

// Gives how many it has set.
unsigned set_user_scalars(Wave& wave, const KernelDescriptor& descriptor, const Kernel& kernel) {
  const Launch& launch = kernel.launch;
  unsigned next = 0;
  const auto add = [&](unsigned property, auto value) {
    if (!field(descriptor.properties, property)) return;
    wave.set(next, value);
    next += sizeof value / 4;
  };
  constexpr u64 kSwizzled = u64{1} << 63, kAddsLaneToIndex = u64{1} << 55;
  add(0, kScratchBase | kSwizzled);
  add(0, low_bits(32) | kAddsLaneToIndex);
  add(1, launch.packet_address);
  add(2, launch.queue_address);
  add(3, launch.kernarg_address);
  add(4, launch.dispatch_id);
  add(5, kScratchBase);
  add(6, kernel.private_size);
  return next;
}

// Kernels with preloaded arguments start with a stub for firmware that cannot preload, which other firmware skips.
void preload_kernargs(Kernel& kernel, const KernelDescriptor& descriptor, unsigned first, MemoryView& memory) {
  constexpr unsigned kStubSize = 256;
  const unsigned room = std::max(kernel.first_system_scalar, first) - first;
  const unsigned count = std::min(field(descriptor.kernarg_preload, 0, 7), room);
  if (count == 0) return;
  kernel.first_preloaded_scalar = first;
  kernel.preloaded = {kernel.launch.kernarg_address + 4 * field(descriptor.kernarg_preload, 7, 9), 4 * count};
  memory.read(kernel.preloaded.address,
              std::as_writable_bytes(std::span(kernel.first_wave.scalars).subspan(first, count)), 0);
  kernel.first_wave.pc += kStubSize;
}

void count_registers(Kernel& kernel, const KernelDescriptor& descriptor) {
  const Target& target = target_of(kernel.launch.gpu);
  const unsigned granule = target.has(Target::kUnifiedRegisters) || kernel.first_wave.size == 32 ? 8 : 4;
  const unsigned total = granule * (field(descriptor.resources1, 0, 6) + 1);
  kernel.vector_registers = std::min<unsigned>(total, kFirstAccumulator);
  const unsigned block = target.register_block() * granule;
  kernel.allocated_vectors = std::min<unsigned>((total + block - 1) / block * block, kFirstAccumulator);
  const unsigned scalars = 16 * (field(descriptor.resources1, 6, 4) / 2 + 1), with_vcc = kVcc + 2;
  kernel.allocated_scalars = target.is_rdna() ? with_vcc : std::min(scalars, with_vcc);
  if (target.has(Target::kSeparateAccumulators)) kernel.accumulators = total;
  if (target.has(Target::kUnifiedRegisters)) {
    const unsigned first_accumulator = 4 * (field(descriptor.resources3, 0, 6) + 1);
    kernel.accumulators = std::min<unsigned>(total - std::min(total, first_accumulator), kFirstAccumulator);
  }
}

}  // namespace

Kernel::Kernel(const Launch& launch, MemoryView& memory) : launch(launch) {
  const Target& target = target_of(launch.gpu);
  KernelDescriptor descriptor{};
  const auto bytes = memory.rest_of_mapping(launch.kernel_object);
  if (bytes.size() < sizeof descriptor) throw Fault{Stop::Kind::memory_fault, 0, launch.kernel_object + bytes.size()};
  std::memcpy(&descriptor, bytes.data(), sizeof descriptor);

  first_wave.pc = launch.kernel_object + descriptor.entry_offset;
  first_wave.size = target.is_rdna() && field(descriptor.properties, 10) ? 32 : 64;
  const u32 modes = descriptor.resources1;
  first_wave.mode.bits = field(modes, 12, 8) | field(modes, 26) << 23;
  if (!is_gfx12(launch.gpu)) first_wave.mode.bits |= field(modes, 21) << 8 | field(modes, 23) << 9;

  u64 threads = 1;
  workgroup_count = 1;
  for (unsigned axis = 0; axis < 3; ++axis) {
    threads *= std::min(launch.workgroup[axis], kMostThreads + 1);
    if (threads == 0 || threads > kMostThreads) throw Fault{Stop::Kind::illegal_instruction};
    workgroups[axis] = (u64{launch.grid[axis]} + launch.workgroup[axis] - 1) / launch.workgroup[axis];
    if (__builtin_mul_overflow(workgroup_count, workgroups[axis], &workgroup_count)) workgroup_count = ~u64{0};
    has_workgroup_id[axis] = field(descriptor.resources2, 7 + axis);
  }
  if (launch.group_segment_size > target.lds_kib << 10 ||
      launch.private_segment_size > kMostScratchPerWave / first_wave.size) {
    throw Fault{Stop::Kind::illegal_instruction};
  }
  lds_size = (launch.group_segment_size + target.lds_granule - 1) / target.lds_granule * target.lds_granule;
  private_size = align_up(launch.private_segment_size, 16);

  first_system_scalar = field(descriptor.resources2, 1, 5);
  has_workgroup_info = field(descriptor.resources2, 10);
  has_ids_in_trap_temporaries = is_gfx12(launch.gpu);
  has_private_base = field(descriptor.properties, 0) && private_size != 0;
  thread_id_dimensions = std::min(field(descriptor.resources2, 11, 2) + 1, 3U);
  packs_thread_ids = target.packs_thread_ids();
  count_registers(*this, descriptor);
  const unsigned user_scalars = set_user_scalars(first_wave, descriptor, *this);
  if (target.has(Target::kUnifiedRegisters)) preload_kernargs(*this, descriptor, user_scalars, memory);
}

unsigned Kernel::set_workgroup_id(Wave& wave, const std::array<u32, 3>& id) const {
  unsigned next = first_system_scalar;
  if (has_ids_in_trap_temporaries) {
    wave.scalars[kWorkgroupX] = id[0];
    wave.scalars[kWorkgroupZAndY] = id[2] << 16 | field(id[1], 0, 16);
  } else {
    for (unsigned axis = 0; axis < 3; ++axis) {
      if (has_workgroup_id[axis]) wave.scalars[next++] = id[axis];
    }
  }
  return next;
}

void Kernel::start_waves(Squad& squad, const std::array<u32, 3>& id, unsigned first_thread, unsigned threads) const {
  Wave& leader = squad.waves[0] = first_wave;
  const unsigned size = leader.size, own_threads = std::min(kRowLanes, threads - first_thread);
  leader.set(kExec, low_bits(size));
  const unsigned next = set_workgroup_id(leader, id);
  squad.wave_count = align_up(own_threads, size) >> std::countr_zero(size);
  squad.in_lockstep = true;
  const bool waves_differ = has_workgroup_info || (has_private_base && threads > size);
  if (squad.wave_count * size == own_threads && !waves_differ) return;

  squad.leave_lockstep();
  for (unsigned i = 0; i < squad.wave_count; ++i) {
    Wave& wave = squad.waves[i];
    const unsigned number = first_thread / size + i, count = align_up(threads, size) / size;
    wave.set(kExec, low_bits(std::min(size, own_threads - i * size)));
    if (has_private_base) wave.set(0, wave.get<u64>(0) + number * kScratchSpacing);
    if (has_workgroup_info) wave.scalars[next] = u32{number == 0} << 31 | number << 20 | number << 6 | count;
  }
}

bool Kernel::holds_workgroup_id(unsigned scalar) const {
  if (has_ids_in_trap_temporaries) return scalar == kWorkgroupX || scalar == kWorkgroupZAndY;
  return scalar - first_system_scalar < static_cast<unsigned>(std::ranges::count(has_workgroup_id, true));
}

void Kernel::clear_vectors(Squad& squad) const {
  squad.vectors.start(squad.wave_count * first_wave.size);
  squad.vectors.clear(0, vector_registers);
  squad.vectors.clear(kFirstAccumulator, accumulators);
}

u64 Kernel::bytes_per_workgroup() const {
  const u64 lanes = align_up(launch.workgroup[0] * launch.workgroup[1] * launch.workgroup[2], first_wave.size);
  return lds_size + lanes * private_size + align_up(lanes, kRowLanes) * 4 * (vector_registers + accumulators);
}

std::array<u32, 3> Kernel::workgroup_id(u64 index) const {
  if (index < workgroups[0]) return {static_cast<u32>(index), 0, 0};
  const u64 line = index / workgroups[0];
  return {static_cast<u32>(index % workgroups[0]), static_cast<u32>(line % workgroups[1]),
          static_cast<u32>(line / workgroups[1])};
}

}  // namespace hsarr::isa
