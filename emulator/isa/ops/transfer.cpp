#include "emulator/isa/ops/transfer.h"

#include <atomic>

#include "emulator/isa/ops/vector_alu.h"
#include "emulator/isa/workgroup.h"

namespace hsarr::isa {
namespace {

// Sixteen lanes at a time move at once if their addresses are the same or follow each other.
constexpr unsigned kGroup = 16;
enum class Pattern : u8 { same, consecutive, irregular };

template <typename Address>
Pattern pattern_of(const Address* addresses, unsigned lanes, Address size) {
  const Address stride = addresses[1] - addresses[0];
  if (stride != 0 && stride != size) return Pattern::irregular;
  std::array<Address, kGroup> steps, differences{};
  for (unsigned i = 0; i < kGroup; ++i) steps[i] = stride == 0 ? 0 : i * size;
  for (const Address* group = addresses; group < addresses + lanes; group += kGroup) {
    for (unsigned i = 0; i < kGroup; ++i) differences[i] |= group[i] ^ (group[0] + steps[i]);
  }
  Address any = 0;
  for (const Address difference : differences) any |= difference;
  if (any != 0) return Pattern::irregular;
  return stride == 0 ? Pattern::same : Pattern::consecutive;
}

std::byte* within(std::span<std::byte> memory, u64 offset, u64 size) {
  return offset + size <= memory.size() ? memory.data() + offset : nullptr;
}

bool in_aperture(u64 address) { return address >> 32 == kLdsAperture >> 32 || address >> 32 == kScratchAperture >> 32; }

std::byte* find_in_aperture(const Gang& gang, unsigned lane, u64 address, u64 size) {
  const auto memory =
      address < kScratchAperture ? gang.group->lds() : gang.group->private_memory(gang.first_thread + lane);
  return within(memory, static_cast<u32>(address), size);
}

// A space finds the bytes of a whole group or of one lane, and has a slow way for what it cannot find in one piece.
class FlatSpace {
 public:
  using Address = u64;

  FlatSpace(const Gang& gang, Route route, bool is_write)
      : gang_(gang), memory_(*gang.memory), has_apertures_(route.has_apertures), access_{is_write, route.coherent} {}

  std::byte* find(u64 address, u64 size) const {
    return is_local(address) ? nullptr : memory_.find(address, size, access_);
  }

  std::byte* find(unsigned lane, u64 address, u64 size) const {
    return is_local(address) ? find_in_aperture(gang_, lane, address, size) : memory_.find(address, size, access_);
  }

  [[gnu::noinline]] void move_slowly(unsigned lane, u64 address, std::span<std::byte> bytes) const {
    if (!is_local(address)) {
      return access_.is_write ? memory_.write(address, bytes, access_.is_atomic, lane)
                              : memory_.read(address, bytes, access_.is_atomic, lane);
    }
    for (std::byte& byte : bytes) {
      std::byte* place = in_aperture(address) ? find_in_aperture(gang_, lane, address++, 1) : nullptr;
      if (place) access_.is_write ? * place = byte : byte = *place;
    }
  }

 private:
  bool is_local(u64 address) const { return has_apertures_ && in_aperture(address); }

  const Gang& gang_;
  Memory& memory_;
  bool has_apertures_;
  Access access_;
};

class LdsSpace {
 public:
  using Address = u32;

  LdsSpace(const Gang& gang, u32 offset, bool is_write)
      : gang_(gang), lds_(gang.group->lds()), offset_(offset), is_write_(is_write) {}

  std::byte* find(u32 address, u64 size) const { return within(lds_, address + offset_, size); }
  std::byte* find(unsigned, u32 address, u64 size) const { return find(address, size); }

  void move_slowly(unsigned lane, u32 address, std::span<std::byte> bytes) const {
    FlatSpace(gang_, {.has_apertures = true}, is_write_).move_slowly(lane, kLdsAperture + (address + offset_), bytes);
  }

 private:
  const Gang& gang_;
  std::span<std::byte> lds_;
  u32 offset_;
  bool is_write_;
};

// `Count` values of type T for each lane, one in each of as many rows.
template <typename T, unsigned Count>
struct Mover {
  static constexpr unsigned kSize = sizeof(T) * Count;

  static void move_lane(std::byte* memory, u32* lane) {
#pragma GCC unroll 4
    for (unsigned i = 0; i < Count; ++i) {
      T value;
      std::memcpy(&value, memory + i * sizeof value, sizeof value);
      lane[i * kRowStride] = value;  // NOLINT(bugprone-signed-char-misuse): signed loads extend the sign.
    }
  }

  static void move_lane(std::byte* memory, const u32* lane) {
#pragma GCC unroll 4
    for (unsigned i = 0; i < Count; ++i) {
      const T value = static_cast<T>(lane[i * kRowStride]);
      std::memcpy(memory + i * sizeof value, &value, sizeof value);
    }
  }

  static bool move_group(const auto& space, auto address, Pattern pattern, auto* lanes) {
    if (pattern == Pattern::consecutive) {
      std::byte* memory = space.find(address, kGroup * kSize);
      if (!memory) return false;
      HSARR_LANES_ARE_INDEPENDENT
      for (size_t i = 0; i < kGroup; ++i) move_lane(memory + i * kSize, lanes + i);
      return true;
    }
    if constexpr (std::is_same_v<decltype(lanes), u32*>) {
      if (const std::byte* memory = pattern == Pattern::same ? space.find(address, kSize) : nullptr) {
        std::array<T, Count> values;
        std::memcpy(&values, memory, kSize);
#pragma GCC unroll 4
        for (unsigned i = 0; i < Count; ++i) std::fill_n(lanes + i * kRowStride, kGroup, u32(values[i]));
        return true;
      }
    }
    return false;
  }

  template <typename Row>
  [[gnu::noinline]] static void move_slowly(const auto space, unsigned lane, auto address, Row* rows) {
    std::array<std::byte, kSize> bytes{};
    if (std::is_const_v<Row>) move_lane(bytes.data(), rows + lane);
    space.move_slowly(lane, address, bytes);
    if (!std::is_const_v<Row>) move_lane(bytes.data(), rows + lane);
  }

  // Loads if the rows can be written, else stores.
  template <typename Space, typename Row>
  static void move(const Gang& gang, const Space space, const typename Space::Address* addresses, Row* rows) {
    const unsigned lanes = gang.lanes;
    const Pattern pattern = pattern_of<typename Space::Address>(addresses, lanes, kSize);
    for (unsigned first = 0; first < lanes; first += kGroup) {
      u32 active = field(gang.active[first / kChunk], first % kChunk, kGroup);
      if (active == low_bits(kGroup) && move_group(space, addresses[first], pattern, rows + first)) continue;
      for (; active != 0; active &= active - 1) {
        const unsigned lane = first + std::countr_zero(active);
        if (std::byte* memory = space.find(lane, addresses[lane], kSize)) {
          move_lane(memory, rows + lane);
        } else {
          move_slowly(space, lane, addresses[lane], rows);
        }
      }
    }
  }
};

template <typename Space, typename Row>
void move_shape(const Gang& gang, const Space& space, const typename Space::Address* addresses, Shape shape,
                Row* rows) {
  if constexpr (!std::is_const_v<Row>) {
    if (shape.is_signed && shape.bytes == 1) return Mover<i8, 1>::move(gang, space, addresses, rows);
    if (shape.is_signed) return Mover<i16, 1>::move(gang, space, addresses, rows);
  }
  // clang-format off
  switch (shape.bytes) {
    case 1: return Mover<u8, 1>::move(gang, space, addresses, rows);
    case 2: return Mover<u16, 1>::move(gang, space, addresses, rows);
    case 4: return Mover<u32, 1>::move(gang, space, addresses, rows);
    case 8: return Mover<u32, 2>::move(gang, space, addresses, rows);
    case 12: return Mover<u32, 3>::move(gang, space, addresses, rows);
    default: return Mover<u32, 4>::move(gang, space, addresses, rows);
  }
  // clang-format on
}

template <typename Space>
void load_from(const Gang& gang, const Space& space, const typename Space::Address* addresses, Shape shape, u32* rows) {
  static const auto move = widest<move_shape<Space, u32>>();
  if (shape.half == Shape::Half::neither) return move(gang, space, addresses, shape, rows);
  Rows<1> loaded;
  move(gang, space, addresses, shape, loaded[0]);
  const unsigned shift = shape.half == Shape::Half::high ? 16 : 0;
  gang.for_each_active_lane(
      [&](unsigned lane) { rows[lane] = (rows[lane] & 0xffff0000 >> shift) | (loaded[0][lane] & 0xffff) << shift; });
}

template <typename Space>
void store_to(const Gang& gang, const Space& space, const typename Space::Address* addresses, Shape shape,
              const u32* rows) {
  static const auto move = widest<move_shape<Space, const u32>>();
  gang.turn->note_change();
  if (shape.half != Shape::Half::high) return move(gang, space, addresses, shape, rows);
  Rows<1> high;
  for (unsigned lane = 0; lane < gang.lanes; ++lane) high[0][lane] = rows[lane] >> 16;
  move(gang, space, addresses, shape, high[0]);
}

void note_poll(const Gang& gang, const Addresses& addresses) {
  u64 sum = 0;
  gang.for_each_active_lane([&](unsigned lane) { sum += addresses[lane]; });
  gang.turn->note_poll(sum);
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

}  // namespace

void load(const Gang& gang, const Addresses& addresses, Route route, Shape shape, u32* rows) {
  if (route.coherent) {
    gang.turn->wait_for_earlier_turns();
    note_poll(gang, addresses);
  }
  load_from(gang, FlatSpace(gang, route, false), addresses.data(), shape, rows);
}

void store(const Gang& gang, const Addresses& addresses, Route route, Shape shape, const u32* rows) {
  if (route.coherent) gang.turn->wait_for_earlier_turns();
  if (gang.nans) gang.nans->note_store(gang, addresses);
  store_to(gang, FlatSpace(gang, route, true), addresses.data(), shape, rows);
  if (route.coherent) std::atomic_thread_fence(std::memory_order_seq_cst);
}

void load_lds(const Gang& gang, const u32* addresses, u32 offset, Shape shape, u32* rows) {
  load_from(gang, LdsSpace(gang, offset, false), addresses, shape, rows);
}

void store_lds(const Gang& gang, const u32* addresses, u32 offset, Shape shape, const u32* rows) {
  store_to(gang, LdsSpace(gang, offset, true), addresses, shape, rows);
}

u64 update(const Gang& gang, unsigned lane, u64 address, const Operation& operation, u64 data, u64 compare) {
  const unsigned size = operation.shape.bytes;
  if (in_aperture(address)) {
    std::byte* place = find_in_aperture(gang, lane, address & ~u64{size - 1}, size);
    if (!place) return 0;
    u64 old = 0;
    size == 4 ? std::memcpy(&old, place, 4) : std::memcpy(&old, place, 8);
    const u64 changed = operation.atomic(old, data, compare);
    size == 4 ? std::memcpy(place, &changed, 4) : std::memcpy(place, &changed, 8);
    return old;
  }
  gang.turn->wait_for_earlier_turns();
  std::byte* place = gang.memory->find(address, size, {.is_write = true, .is_atomic = true});
  if (!place || (reinterpret_cast<uintptr_t>(place) & (size - 1)) != 0) {
    throw Fault{Stop::Kind::memory_fault, lane, address, true};
  }
  gang.memory->find(address, size, {.is_write = false, .is_atomic = true});  // It counts as a read too.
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

void finish_load(const Instruction& in, const Gang& gang, const Addresses& addresses, Route route) {
  if (!in.to_lds) return load(gang, addresses, route, in.operation->shape, gang.row(in.result));
  Rows<5> rows{};
  u32* lds_addresses = rows[4];
  load(gang, addresses, route, in.operation->shape, rows[0]);
  for (unsigned lane = 0; lane < gang.lanes; ++lane) {
    lds_addresses[lane] = field(gang.wave_of(lane).scalars[kM0], 0, 16) + 4 * (lane % gang.wave_size);
  }
  store_lds(gang, lds_addresses, in.immediate, {}, rows[0]);
}

void finish_store(const Instruction& in, const Gang& gang, const Addresses& addresses, Route route) {
  store(gang, addresses, route, in.operation->shape, gang.row(in.sources[1]));
}

void finish_atomic(const Instruction& in, const Gang& gang, const Addresses& addresses, Route route) {
  const unsigned bytes = in.operation->shape.bytes, data = in.sources[1].index;
  note_poll(gang, addresses);
  if (gang.nans) gang.nans->note_store(gang, addresses);
  gang.for_each_active_lane([&](unsigned lane) {
    const u64 address = addresses[lane];
    if (in_aperture(address) && !route.has_apertures) throw Fault{Stop::Kind::memory_fault, lane, address, true};
    const u64 old = update(gang, lane, address, *in.operation, read_value(gang, data, lane, bytes),
                           read_value(gang, data + bytes / 4, lane, bytes));
    if (in.returns) write_value(gang, in.result.index, lane, bytes, old);
  });
}

void add_loads(Operations& table, const std::string& prefix, Handler execute) {
  using enum Shape::Half;
  const auto add = [&](std::string_view names, Shape shape) {
    for (const auto name : words_of(names)) table.add(prefix + "_load_*", name, {.execute = execute, .shape = shape});
  };
  add("ubyte u8 lds_ubyte lds_u8", {1});
  add("sbyte i8 lds_sbyte lds_i8", {1, true});
  add("ushort u16 lds_ushort lds_u16", {2});
  add("sshort i16 lds_sshort lds_i16", {2, true});
  add("dword b32 lds_dword lds_b32", {4});
  add("dwordx2 b64", {8});
  add("dwordx3 b96", {12});
  add("dwordx4 b128", {16});
  add("ubyte_d16 d16_u8", {1, false, low});
  add("sbyte_d16 d16_i8", {1, true, low});
  add("short_d16 d16_b16", {2, false, low});
  add("ubyte_d16_hi d16_hi_u8", {1, false, high});
  add("sbyte_d16_hi d16_hi_i8", {1, true, high});
  add("short_d16_hi d16_hi_b16", {2, false, high});
}

void add_stores(Operations& table, const std::string& prefix, Handler execute) {
  const auto add = [&](std::string_view names, Shape shape) {
    for (const auto name : words_of(names))
      table.add(prefix + "_store_*", name, {.execute = execute, .traits = kStores, .shape = shape});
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
