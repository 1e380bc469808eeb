#include "emulator/isa/ops/memory/transfer.h"

#include <atomic>

#include "emulator/isa/execute/workgroup.h"
#include "emulator/isa/ops/memory/atomics.h"
#include "emulator/isa/ops/memory/pattern_move.h"

namespace hsarr::isa {
namespace {

std::byte* find_in_aperture(const Gang& gang, unsigned lane, u64 address, u64 size) {
  const auto memory = address < kScratchAperture ? gang.lds : gang.group->private_memory(gang.first_thread + lane);
  const u64 offset = static_cast<u32>(address);
  return offset + size <= memory.size() ? memory.data() + offset : nullptr;
}

// With more than a dword for each lane, they are four dwords apart.
void move_lds_by_lane(const Gang& gang, u32 offset, auto move, auto* row, u8 bytes) {
  const unsigned address_bits = std::bit_width((target_of(gang.gpu()).lds_kib << 10) - 1);
  gang.for_each_part_that_agrees_on({.kind = Operand::Kind::scalar, .index = kM0}, [&](const Gang& part) {
    const u32 start = field(part.waves[0].scalars[kM0], 0, address_bits) + offset;
    Rows<1> places;
    std::transform(dword_of_each_lane(part), dword_of_each_lane(part) + part.lanes, places[0],
                   [&](u32 place) { return bytes > 4 ? 4 * place : place; });
    move(part, LaneAddresses(part, kLdsAperture, places[0], nullptr, start), kToLds, Shape{bytes},
         row + (part.first_thread - gang.first_thread));
  });
}

// The host and other queues may be changing the same bytes.
template <typename T>
u64 update_shared(const Gang& gang, std::byte* place, AtomicFunction function, u64 data, u64 compare) {
  const std::atomic_ref<T> value(*reinterpret_cast<T*>(place));
  for (T old = value.load();;) {
    const T changed = function(old, data, compare);
    if (changed == old) return old;
    gang.turn->note_change();
    if (value.compare_exchange_weak(old, changed)) return old;
  }
}

// The short way through an atomic on words that nobody else can be changing. False if it must go the long way.
bool update_exclusive_words(const Instruction& in, const Gang& gang, const LaneAddresses& addresses) {
  if (gang.observers || !in.operation->atomic_loop) return false;
  const AddressRange extent = addresses.extent(gang, sizeof(u32));
  std::byte* lowest = extent.size == 0 || in_aperture(extent.address)
                          ? nullptr
                          : gang.memory->find(extent.address, extent.size, Intent::write);
  if (!lowest || !gang.memory->mapping_at(extent.address).is_exclusive) return false;
  Rows<3> rows;
  u32 *const offsets = rows[0], *const values = rows[1];
  u32 low_bits_set = extent.address;
  const u32 *const low = addresses.low, shift = addresses.offset - (extent.address - addresses.base);
  for (size_t first = 0, end = gang.lanes; first < end; first += kChunk) {
    HSARR_LANES_ARE_INDEPENDENT
    for (size_t lane = 0; lane < kChunk; ++lane) low_bits_set |= offsets[first + lane] = low[first + lane] + shift;
  }
  if (low_bits_set % sizeof(u32) != 0) return false;

  gang.turn->wait_for_earlier_turns();
  std::copy_n(gang.row(in.sources[1]), kRowStride + gang.lanes, values);
  if (in.operation->atomic_loop(lowest, offsets, values, gang.lanes)) gang.turn->note_change();
  if (in.returns) std::copy_n(values, gang.lanes, gang.row(in.result));
  return true;
}

}  // namespace

const u32* dword_of_each_lane(const Gang& gang) {
  static constexpr auto kByWaveSize = [] {
    std::array<std::array<u32, kRowLanes>, 2> rows{};
    for (u32 lane = 0; lane < kRowLanes; ++lane) {
      rows[0][lane] = 4 * (lane % 32);
      rows[1][lane] = 4 * (lane % 64);
    }
    return rows;
  }();
  return kByWaveSize[gang.wave_size / 64].data();
}

void store_lds_by_lane(const Gang& gang, u32 offset, const u32* row, u8 bytes) {
  move_lds_by_lane(gang, offset, store, row, bytes);
}
void load_lds_by_lane(const Gang& gang, u32 offset, u32* row) { move_lds_by_lane(gang, offset, load, row, 4); }

u64 update(const Gang& gang, unsigned lane, u64 address, const Semantics& operation, u64 data, u64 compare) {
  const unsigned size = operation.shape.bytes;
  if (gang.observers) {
    gang.observers->show_access(gang, lane, address, true,
                                {.size = size, .reads = true, .writes = true, .is_coherent = true});
  }
  if (in_aperture(address)) {
    std::byte* place = find_in_aperture(gang, lane, address, size);
    if (!place) return 0;
    if (address % size != 0) throw Fault{Stop::Kind::memory_fault, gang.first_thread + lane, address, true};
    u64 old = 0;
    size == 4 ? std::memcpy(&old, place, 4) : std::memcpy(&old, place, 8);
    const u64 changed = operation.atomic(old, data, compare);
    size == 4 ? std::memcpy(place, &changed, 4) : std::memcpy(place, &changed, 8);
    return old;
  }
  gang.turn->wait_for_earlier_turns();
  std::byte* place = gang.memory->find(address, size, Intent::write);
  if (!place || (reinterpret_cast<uintptr_t>(place) & (size - 1)) != 0) {
    throw Fault{Stop::Kind::memory_fault, gang.first_thread + lane, address, true};
  }

  if (is_dropped(gang.group->kernel().launch.gpu, operation.atomic, gang.memory->mapping_at(address).grain)) return 0;
  return size == 4 ? update_shared<u32>(gang, place, operation.atomic, data, compare)
                   : update_shared<u64>(gang, place, operation.atomic, data, compare);
}

u64 read_value(const Gang& gang, unsigned first_register, unsigned lane, unsigned bytes) {
  const u32* value = gang.row(first_register) + lane;
  return bytes == 8 ? load_lane<u64>(value) : *value;
}

void write_value(const Gang& gang, unsigned first_register, unsigned lane, unsigned bytes, u64 value) {
  u32* place = gang.row(first_register) + lane;
  bytes == 8 ? store_lane(place, value) : store_lane<u32>(place, value);
}

void finish_load(const Instruction& in, const Gang& gang, const LaneAddresses& addresses, Route route) {
  gang.file().prepare_to_change(in.result.index, in.operation->shape.registers());
  if (!in.to_lds) return load(gang, addresses, route, in.operation->shape, gang.row(in.result));
  Rows<4> loaded;
  load(gang, addresses, route, in.operation->shape, loaded[0]);
  store_lds_by_lane(gang, in.immediate, loaded[0], 4 * in.operation->shape.registers());
}

void finish_store(const Instruction& in, const Gang& gang, const LaneAddresses& addresses, Route route) {
  gang.file().prepare_to_read(in.sources[1].index, in.operation->shape.registers());
  store(gang, addresses, route, in.operation->shape, gang.row(in.sources[1]));
}

void finish_atomic(const Instruction& in, const Gang& gang, const LaneAddresses& addresses, Route route) {
  const unsigned bytes = in.operation->shape.bytes, data = in.sources[1].index;
  gang.file().prepare_to_read(data, 2 * bytes / 4);
  if (in.returns) gang.file().prepare_to_change(in.result.index, bytes / 4);
  note_poll(gang, addresses, bytes);
  if (update_exclusive_words(in, gang, addresses)) return;
  gang.for_each_active_lane([&](unsigned lane) {
    const u64 address = addresses[lane];
    if (in_aperture(address) && !route.has_apertures)
      throw Fault{Stop::Kind::memory_fault, gang.first_thread + lane, address, true};
    const u64 old = update(gang, lane, address, *in.operation, read_value(gang, data, lane, bytes),
                           read_value(gang, data + bytes / 4, lane, bytes));
    if (in.returns) write_value(gang, in.result.index, lane, bytes, old);
  });
}

void add_loads(SemanticsTable& table, const std::string& prefix, Handler execute) {
  using enum Shape::Half;
  const auto add = [&](std::string_view names, Shape shape) {
    for (const auto name : words_of(names)) table.add(prefix + "_load_*", name, load_operation(execute, shape));
  };
  add("ubyte u8 lds_ubyte", {1});
  add("sbyte i8 lds_sbyte", {1, true});
  add("ushort u16 lds_ushort", {2});
  add("sshort i16 lds_sshort", {2, true});
  add("dword b32 lds_dword", {4});
  add("dwordx2 b64", {8});
  add("dwordx3 b96 lds_dwordx3", {12});
  add("dwordx4 b128 lds_dwordx4", {16});
  add("ubyte_d16 d16_u8", {1, false, low});
  add("sbyte_d16 d16_i8", {1, true, low});
  add("short_d16 d16_b16", {2, false, low});
  add("ubyte_d16_hi d16_hi_u8", {1, false, high});
  add("sbyte_d16_hi d16_hi_i8", {1, true, high});
  add("short_d16_hi d16_hi_b16", {2, false, high});
}

void add_stores(SemanticsTable& table, const std::string& prefix, Handler execute) {
  const auto add = [&](std::string_view names, Shape shape) {
    for (const auto name : words_of(names)) table.add(prefix + "_store_*", name, store_operation(execute, shape));
  };
  add("byte b8", {1});
  add("short b16", {2});
  add("dword b32", {4});
  add("dwordx2 b64", {8});
  add("dwordx3 b96", {12});
  add("dwordx4 b128", {16});
  add("byte_d16_hi d16_hi_b8", {1, false, Shape::Half::high});
  add("short_d16_hi d16_hi_b16", {2, false, Shape::Half::high});
}

}  // namespace hsarr::isa
