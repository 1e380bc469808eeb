// Buffer instructions that move raw bytes.

#include "emulator/isa/ops/memory/buffer.h"

#include <utility>

#include "emulator/isa/execute/kernel.h"
#include "emulator/isa/ops/memory/atomics.h"

namespace hsarr::isa {
namespace {

constexpr u64 kUnlimited = ~u64{0};

// A lane is in range if its index is below `indices`, and its access ends within `bytes`.
struct BufferLimits {
  u64 indices = kUnlimited;
  u64 bytes = kUnlimited;
};

// What is left of a raw buffer behind the scalar offset.
u32 records_behind(const BufferDescriptor& buffer, u32 scalar_offset) {
  return buffer.records - std::min(buffer.records, scalar_offset);
}

BufferLimits gfx9_limits(const Instruction& in, const BufferDescriptor& buffer, u32 scalar_offset) {
  if (buffer.adds_lane_to_index && !in.has_index) return {};
  if (in.has_index && buffer.stride != 0) return {.indices = buffer.records};
  return {.bytes = records_behind(buffer, scalar_offset)};
}

BufferLimits rdna_limits(const BufferDescriptor& buffer, u32 scalar_offset) {
  enum OutOfBoundsSelect : u8 { kIndexAndOffset, kIndex, kAnyRecords };
  // clang-format off
  switch (field(buffer.format_word, 28, 2)) {
    case kIndexAndOffset: return {buffer.records, buffer.stride};
    case kIndex: return {.indices = buffer.records};
    case kAnyRecords: return {.indices = buffer.records == 0 ? 0 : kUnlimited};
    default: break;
  }
  // clang-format on
  const u32 records = records_behind(buffer, scalar_offset);
  return buffer.swizzle_size != 0 && buffer.stride != 0 ? BufferLimits{records, buffer.stride}
                                                        : BufferLimits{.bytes = records};
}

BufferLimits limits_of(const Instruction& in, const BufferDescriptor& buffer, u32 scalar_offset) {
  if (buffer.data_format == 0) return {.indices = 0};
  return is_rdna(in.gpu) ? rdna_limits(buffer, scalar_offset) : gfx9_limits(in, buffer, scalar_offset);
}

// Some fields mean what they do only for some instructions.
BufferDescriptor descriptor_as_used(const Instruction& in, const Wave& wave) {
  BufferDescriptor buffer(in.gpu, wave, in.base.index);
  if (is_since_gfx11(in.gpu)) {
    if (in.has_index) buffer.adds_lane_to_index = false;
    if (!in.has_index && !buffer.adds_lane_to_index) buffer.swizzle_size = 0;
  } else if (!is_rdna(in.gpu) && buffer.adds_lane_to_index && !in.operation->has(kConverts)) {
    constexpr u32 kOneDword = 4;
    buffer.stride |= std::exchange(buffer.data_format, kOneDword) << 14;
  }
  return buffer;
}

// Swizzling interleaves the pieces of neighbouring records.
u64 offset_in_buffer(const BufferDescriptor& buffer, u64 index, u64 offset) {
  if (buffer.swizzle_size == 0) return index * buffer.stride + offset;
  const u64 neighbours = 8 << field(buffer.format_word, 21, 2), in_piece = offset % buffer.swizzle_size;
  return (index / neighbours * buffer.stride + offset - in_piece) * neighbours +
         index % neighbours * buffer.swizzle_size + in_piece;
}

// Each dword has a range check, and in a swizzled buffer a place, of its own.
template <bool kIsStore>
void move_dwords(const Instruction& in, const Gang& gang) {
  const unsigned count = in.operation->shape.bytes / 4;
  const unsigned first = in.to_lds ? kSpareVector : in.result.index;
  kIsStore ? gang.file().prepare_to_read(first, count) : gang.file().prepare_to_change(first, count);
  std::array<Addresses, 4> addresses;
  for (unsigned i = 0; i < count; ++i) buffer_addresses(in, gang, 4 * i, 4, addresses[i]);
  for (unsigned i = 0; i < count; ++i) {
    u32* row = gang.row(first + i);
    kIsStore ? store(gang, addresses[i].of(gang), route_anywhere(in), {}, row)
             : load(gang, addresses[i].of(gang), route_anywhere(in), {}, row);
  }
  if (in.to_lds) store_lds_by_lane(gang, in.immediate, gang.row(first), 4 * count);
}

template <auto Finish>
void execute_buffer(const Instruction& in, Gang& gang) {
  const Semantics& operation = *in.operation;
  gang.file().prepare_to_read(in.sources[0].index, unsigned{in.has_index} + unsigned{in.has_offset});
  Addresses addresses;
  const bool are_whole = buffer_addresses(in, gang, 0, operation.shape.bytes, addresses);
  if (!are_whole && operation.shape.bytes > 4 && !operation.atomic) {
    return operation.has(kStores) ? move_dwords<true>(in, gang) : move_dwords<false>(in, gang);
  }
  Finish(in, gang, addresses.of(gang), route_anywhere(in));
}

void store_from_lds(const Instruction& in, Gang& gang) {
  Rows<1> values;
  load_lds_by_lane(gang, in.immediate, values[0]);
  Addresses addresses;
  buffer_addresses(in, gang, 0, 4, addresses);
  store(gang, addresses.of(gang), route_anywhere(in), {}, values[0]);
}

}  // namespace

BufferDescriptor::BufferDescriptor(Processor gpu, const Wave& wave, unsigned first_register) {
  const u64 first = wave.get<u64>(first_register);
  base = first & low_bits(48);
  stride = field(first, 48, 14);
  const u32 swizzle = first >> (is_since_gfx11(gpu) ? 62 : 63);
  swizzle_size = swizzle == 0 ? 0 : swizzle == 3 ? 16 : 4;
  records = wave.scalars[first_register + 2];
  format_word = wave.scalars[first_register + 3];
  data_format = is_rdna(gpu) ? field(format_word, 12, is_since_gfx11(gpu) ? 6 : 7) : field(format_word, 15, 4);
  adds_lane_to_index = field(format_word, 23);
}

bool buffer_addresses(const Instruction& in, const Gang& gang, u32 skip, u32 size, Addresses& addresses) {
  const u32* indices = gang.row(in.sources[0]);
  const u32* offsets = gang.row(in.sources[0].index + in.has_index);
  // The register's and the instruction's offsets add up in 32 bits. Nothing else wraps around.
  const auto offset_of = [&](unsigned lane) { return u64{(in.has_offset ? offsets[lane] : 0) + in.immediate} + skip; };
  bool are_whole = true;
  for (unsigned first = 0; first < gang.lanes; first += gang.wave_size) {
    const Wave& wave = gang.wave_of(first);
    const BufferDescriptor buffer = descriptor_as_used(in, wave);
    const u32 scalar_offset = wave.read<u32>(in.sources[2]);
    const u64 base = buffer.base + scalar_offset;
    if (buffer.base >= kScratchBase && buffer.adds_lane_to_index) {
      // Private memory is kept lane by lane, while the base counts the bytes of a whole wave.
      const u32 frame = (base - kScratchBase) / gang.wave_size;
      for (unsigned lane = first; lane < first + gang.wave_size; ++lane) {
        addresses.set(lane, kScratchAperture + static_cast<u32>(frame + offset_of(lane)));
      }
      continue;
    }
    const BufferLimits limits = limits_of(in, buffer, scalar_offset);
    are_whole &= buffer.swizzle_size == 0;
    for (unsigned lane = first; lane < first + gang.wave_size; ++lane) {
      const u32 index = (in.has_index ? indices[lane] : 0) + (buffer.adds_lane_to_index ? lane - first : 0);
      const u64 offset = offset_of(lane);
      const bool is_in_range = index < limits.indices && offset + size <= limits.bytes;
      are_whole &= is_in_range || offset >= limits.bytes;
      addresses.set(lane, is_in_range ? base + offset_in_buffer(buffer, index, offset) : kNowhere);
    }
  }
  return are_whole;
}

void add_buffer_operations(SemanticsTable& table) {
  add_loads(table, "buffer", execute_buffer<finish_load>);
  add_stores(table, "buffer", execute_buffer<finish_store>);
  table.add("buffer_store_lds_dword", {store_from_lds, kStores});
  add_atomics(table, "buffer", execute_buffer<finish_atomic>);
}

}  // namespace hsarr::isa
