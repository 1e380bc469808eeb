// Buffer instructions that move raw bytes.

#include "emulator/isa/ops/memory/buffer.h"

#include "emulator/isa/kernel.h"
#include "emulator/isa/ops/memory/atomics.h"

namespace hsarr::isa {
namespace {

bool is_in_range(const Instruction& in, const BufferDescriptor& buffer, u32 index, u64 end_offset) {
  enum Check : u8 { kIndexAndOffset, kIndex, kAnyRecords, kBytes };
  const bool is_structured = buffer.stride != 0 && (in.has_index || buffer.adds_lane_to_index);
  const u32 gfx9_check = !is_structured ? kBytes : in.has_index ? kIndex : kAnyRecords;
  // clang-format off
  switch (is_rdna(in.gpu) ? field(buffer.format_word, 28, 2) : gfx9_check) {
    case kIndexAndOffset: return index < buffer.records && end_offset <= buffer.stride;
    case kIndex: return index < buffer.records;
    case kAnyRecords: return buffer.records != 0;
    default: return end_offset <= buffer.records;
  }
  // clang-format on
}

// Swizzling interleaves the dwords of neighbouring records.
u64 offset_in_buffer(const BufferDescriptor& buffer, u64 index, u64 offset) {
  if (!buffer.is_swizzled) return index * buffer.stride + offset;
  const u64 neighbours = 8 << field(buffer.format_word, 21, 2);
  return (index / neighbours * buffer.stride + offset / 4 * 4) * neighbours + index % neighbours * 4 + offset % 4;
}

// Each dword has a range check, and in a swizzled buffer a place, of its own.
template <bool kIsStore>
void move_dwords(const Instruction& in, const Gang& gang) {
  const unsigned count = in.operation->shape.bytes / 4;
  kIsStore ? gang.file().prepare_to_read(in.result.index, count)
           : gang.file().prepare_to_change(in.result.index, count);
  std::array<Addresses, 4> addresses;
  for (unsigned i = 0; i < count; ++i) buffer_addresses(in, gang, 4 * i, 4, addresses[i]);
  for (unsigned i = 0; i < count; ++i) {
    u32* row = gang.row(in.result.index + i);
    kIsStore ? store(gang, addresses[i].of(gang), route_anywhere(in), {}, row)
             : load(gang, addresses[i].of(gang), route_anywhere(in), {}, row);
  }
}

template <auto Finish>
void execute_buffer(const Instruction& in, Gang& gang) {
  const Operation& operation = *in.operation;
  gang.file().prepare_to_read(in.sources[0].index, unsigned{in.has_index} + unsigned{in.has_offset});
  if (operation.shape.bytes > 4 && !operation.atomic && !in.to_lds) {
    return operation.has(kStores) ? move_dwords<true>(in, gang) : move_dwords<false>(in, gang);
  }
  Addresses addresses;
  buffer_addresses(in, gang, 0, operation.shape.bytes, addresses);
  Finish(in, gang, addresses.of(gang), route_anywhere(in));
}

}  // namespace

BufferDescriptor::BufferDescriptor(Gpu gpu, const Wave& wave, unsigned first_register) {
  const u64 first = wave.get<u64>(first_register);
  base = first & low_bits(48);
  stride = field(first, 48, 14);
  is_swizzled = first >> (is_gfx11(gpu) ? 62 : 63) != 0;
  records = wave.scalars[first_register + 2];
  format_word = wave.scalars[first_register + 3];
  adds_lane_to_index = field(format_word, 23);
}

void buffer_addresses(const Instruction& in, const Gang& gang, u32 skip, u32 size, Addresses& addresses) {
  const u32* indices = gang.row(in.sources[0]);
  const u32* offsets = gang.row(in.sources[0].index + in.has_index);
  const auto offset_of = [&](unsigned lane) -> u32 {
    return (in.has_offset ? offsets[lane] : 0) + in.immediate + skip;
  };
  for (unsigned first = 0; first < gang.lanes; first += gang.wave_size) {
    const Wave& wave = gang.wave_of(first);
    const BufferDescriptor buffer(in.gpu, wave, in.base.index);
    const u64 base = buffer.base + wave.read<u32>(in.sources[2]);
    if (buffer.base >= kScratchBase && buffer.is_swizzled) {
      // Private memory is kept lane by lane, while the base counts the bytes of a whole wave.
      const u32 frame = (base - kScratchBase) / gang.wave_size;
      for (unsigned lane = first; lane < first + gang.wave_size; ++lane) {
        addresses.set(lane, kScratchAperture + (frame + offset_of(lane)));
      }
      continue;
    }
    for (unsigned lane = first; lane < first + gang.wave_size; ++lane) {
      const u32 index = (in.has_index ? indices[lane] : 0) + (buffer.adds_lane_to_index ? lane - first : 0);
      const u64 offset = offset_of(lane);
      addresses.set(lane, is_in_range(in, buffer, index, offset + size) ? base + offset_in_buffer(buffer, index, offset)
                                                                        : kNowhere);
    }
  }
}

void add_buffer_operations(Operations& table) {
  add_loads(table, "buffer", execute_buffer<finish_load>);
  add_stores(table, "buffer", execute_buffer<finish_store>);
  add_atomics(table, "buffer", execute_buffer<finish_atomic>);
}

}  // namespace hsarr::isa
