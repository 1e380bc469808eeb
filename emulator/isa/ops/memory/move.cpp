#include "emulator/isa/ops/memory/move.h"

#include <atomic>

#include "emulator/isa/execute/ledger.h"
#include "emulator/isa/execute/workgroup.h"
#include "emulator/isa/ops/memory/lane_move.h"

namespace hsarr::isa {
namespace {

constexpr i64 kFarAway = i64{1} << 62;

// The piece of memory that the last lane found, where the next will probably be too.
struct Window {
  u64 address = 0;
  u64 size = 0;
  std::byte* host = nullptr;
  u64 lane_pitch = 0;  // Private memory is another for each lane.

  bool holds(u64 start, u64 bytes) const { return start - address < size && bytes <= size - (start - address); }
  std::byte* at(u64 start, size_t lane) const { return host + (start - address) + lane * lane_pitch; }
};

Window window_at(const Gang& gang, u64 address, Route route, bool is_write) {
  if (!route.has_apertures || !in_aperture(address)) {
    const Mapping mapping = gang.memory->mapping_at(address);
    return {mapping.address, mapping.writable || !is_write ? mapping.size : 0, mapping.host};
  }
  if (address < kScratchAperture) return {kLdsAperture, gang.lds.size(), gang.lds.data()};
  const auto first = gang.group->private_memory(gang.first_thread);
  return {kScratchAperture, first.size(), first.data(), first.size()};
}

// For bytes that no one window holds. In global memory they may span mappings or fault.
void move_bytes(const Gang& gang, unsigned lane, u64 address, Route route, bool is_write, std::span<std::byte> bytes) {
  if (!route.has_apertures || !in_aperture(address)) {
    return is_write ? gang.memory->write(address, bytes, gang.first_thread + lane)
                    : gang.memory->read(address, bytes, gang.first_thread + lane);
  }
  // gfx11 reads all of a value from LDS or none of it.
  if (address < kScratchAperture && !is_write && is_since_gfx11(gang.gpu())) return;
  const Window window = window_at(gang, address, route, is_write);
  for (size_t i = 0; i < bytes.size() && window.holds(address + i, 1); ++i) {
    std::byte& place = *window.at(address + i, lane);
    is_write ? place = bytes[i] : bytes[i] = place;
  }
}

u32 active_in_group(const Gang& gang, size_t first) {
  return field(gang.active[first / kChunk], first % kChunk, kGroup);
}

template <typename Move>
struct Mover {
  using Row = typename Move::Row;
  static constexpr size_t kSize = Move::kSize;
  static constexpr bool kIsWrite = Move::kIsWrite;

  static constexpr auto kMoveConsecutive = [](std::byte* memory, size_t, Row* lanes) {
    Move::template consecutive<kGroup>(memory, lanes);
  };
  static constexpr auto kMoveSame = [](std::byte* memory, size_t, auto* lanes) {
    Move::template same<kGroup>(memory, lanes);
  };
  static constexpr auto kMoveSpaced = [](std::byte* memory, size_t step, Row* lanes) {
    for (size_t i = 0; i < kGroup; ++i) Move::one(memory + i * step, lanes + i);
  };

  // Goes on for as long as groups are wholly active and in the window, and gives the lane at which it stopped.
  static size_t move_groups(const Gang& gang, const LaneAddresses& addresses, Row* rows, const Window& window,
                            size_t first) {
    if (addresses.stride == LaneAddresses::kIrregular) return first;
    // The 32-bit parts of the addresses at which a group fits, without wrapping, are [lowest, highest].
    const i64 extent = i64{addresses.stride} * (kGroup - 1) + kSize;
    const i64 start = std::clamp<i64>(window.address - addresses.base, -kFarAway, kFarAway);
    const i64 lowest = std::max<i64>(start, 0), highest = std::min<i64>(start + window.size, i64{1} << 32) - extent;
    if (highest < lowest) return first;
    size_t end = gang.all_active ? gang.lanes : first;
    while (end < gang.lanes && active_in_group(gang, end) == low_bits(kGroup)) end += kGroup;

    const size_t pitch = window.lane_pitch, step = addresses.stride + pitch;
    const u32 *const low = addresses.low, shift = addresses.offset - lowest, span = highest - lowest;
    std::byte* const host = window.host + (lowest - start);
    const auto each_group = [&](auto move_group, size_t lane_pitch) {
      for (; first < end && low[first] + shift <= span; first += kGroup) {
        move_group(host + (low[first] + shift) + first * lane_pitch, step, rows + first);
      }
      return first;
    };
    if (pitch == 0 && step == kSize) return each_group(kMoveConsecutive, 0);
    if constexpr (!kIsWrite) {
      if (step == 0) return each_group(kMoveSame, 0);
    }
    return each_group(kMoveSpaced, pitch);
  }

  [[gnu::noinline]] static void move_lanes(const Gang& gang, const LaneAddresses& lane_addresses, Route route,
                                           Row* rows, Window& latest, unsigned first) {
    const LaneAddresses addresses = lane_addresses;  // Copies, which no store can be taken to change.
    Window window = latest;
    for (u32 active = active_in_group(gang, first); active != 0; active &= active - 1) {
      const unsigned lane = first + std::countr_zero(active);
      const u64 address = addresses[lane];
      if (!window.holds(address, kSize)) window = latest = window_at(gang, address, route, kIsWrite);
      if (window.holds(address, kSize)) [[likely]] {
        Move::one(window.at(address, lane), rows + lane);
        continue;
      }
      std::array<std::byte, kSize> bytes{};
      if (kIsWrite) Move::one(bytes.data(), rows + lane);
      move_bytes(gang, lane, address, route, kIsWrite, bytes);
      if (!kIsWrite) Move::one(bytes.data(), rows + lane);
    }
  }

  // A gather or a scatter that stays in the window needs no check for each lane.
  [[gnu::noinline]] static bool move_scattered(const Gang& gang, const LaneAddresses& addresses, Row* rows,
                                               const Window& window) {
    const AddressRange extent = addresses.extent(gang, kSize);
    if (extent.size == 0 || window.lane_pitch != 0 || !window.holds(extent.address, extent.size)) return false;
    std::byte* const lowest = window.at(extent.address, 0);
    const u32 *const low = addresses.low, shift = addresses.offset - (extent.address - addresses.base);
    for (size_t lane = 0, end = gang.lanes; lane < end; ++lane) Move::one(lowest + (low[lane] + shift), rows + lane);
    return true;
  }

  static void move(const Gang& gang, const LaneAddresses& addresses, Route route, Row* rows, Window& window) {
    if (addresses.stride == LaneAddresses::kIrregular && move_scattered(gang, addresses, rows, window)) return;
    for (size_t first = 0; (first = move_groups(gang, addresses, rows, window, first)) < gang.lanes; first += kGroup) {
      if (active_in_group(gang, first) != 0) move_lanes(gang, addresses, route, rows, window, first);
    }
  }
};

[[gnu::noinline]] void show_to_observers(const Gang& gang, const LaneAddresses& addresses, Route route, const u32* rows,
                                         AccessKind kind) {
  if (addresses.base == kLdsAperture && !addresses.high && !gang.observers->see_everything()) return;
  kind.is_coherent = route.coherent;
  const uintptr_t row =
      (reinterpret_cast<uintptr_t>(rows) - reinterpret_cast<uintptr_t>(gang.vectors)) / sizeof(u32) / kRowStride;
  if (row < kVectorRegisters) kind.first_register = row;
  gang.for_each_wave([&](const WaveView& wave) {
    WaveAddresses of_wave;
    for (unsigned lane = 0; lane < gang.wave_size; ++lane) of_wave[lane] = addresses[wave.first_lane + lane];
    gang.observers->show_access(gang, wave, wave.active, of_wave, route.has_apertures, kind);
  });
}

template <typename Row>
void move_shape(const Gang& gang, const LaneAddresses& addresses, Route route, Shape shape, Row* rows) {
  constexpr bool kIsWrite = std::is_const_v<Row>;
  Window window = gang.is_active(0) ? window_at(gang, addresses[0], route, kIsWrite) : Window{};
  with_lane_move<Row>(shape, [&]<typename Move>(Move) { Mover<Move>::move(gang, addresses, route, rows, window); });
}

const auto kLoadShape = widest<move_shape<u32>>();
const auto kStoreShape = widest<move_shape<const u32>>();

[[gnu::noinline]] void load_half(const Gang& gang, const LaneAddresses& addresses, Route route, Shape shape, u32* row) {
  Rows<1> loaded;
  kLoadShape(gang, addresses, route, shape, loaded[0]);
  const unsigned shift = shape.half == Shape::Half::high ? 16 : 0;
  const u32 kept = target_of(gang.gpu()).has(Target::kSramEcc) ? 0 : 0xffff0000 >> shift;
  gang.for_each_active_lane(
      [&](unsigned lane) { row[lane] = (row[lane] & kept) | (loaded[0][lane] & 0xffff) << shift; });
}

[[gnu::noinline]] void store_high_half(const Gang& gang, const LaneAddresses& addresses, Route route, Shape shape,
                                       const u32* row) {
  Rows<1> high;
  for (unsigned lane = 0; lane < gang.lanes; ++lane) high[0][lane] = row[lane] >> 16;
  kStoreShape(gang, addresses, route, shape, high[0]);
}

u64 sum_of_lanes(const LaneAddresses& addresses, size_t lanes) {
  u64 sum = addresses.base * lanes;
  for (const u32* chunk = addresses.low; chunk < addresses.low + lanes; chunk += kChunk) {
    for (size_t i = 0; i < kChunk; ++i) sum += chunk[i] + addresses.offset;
  }
  return sum;
}

const auto kSumOfLanes = widest<sum_of_lanes>();

// Of lanes that lie far apart, the first stands for all.
[[gnu::noinline]] void show_to_wait_detector(const Gang& gang, const LaneAddresses& addresses, unsigned bytes) {
  constexpr u64 kWidest = 4096;
  u64 lowest = ~u64{0}, highest = 0;
  gang.for_each_active_lane([&](unsigned lane) {
    lowest = std::min(lowest, addresses[lane]);
    highest = std::max(highest, addresses[lane]);
  });
  gang.turn->wait_detector->note_read(gang, {lowest, (highest - lowest < kWidest ? highest - lowest : 0) + bytes});
}

}  // namespace

void note_poll(const Gang& gang, const LaneAddresses& addresses, unsigned bytes) {
  u64 sum = 0;
  if (gang.all_active && !addresses.high) {
    sum = kSumOfLanes(addresses, gang.lanes);
  } else {
    gang.for_each_active_lane([&](unsigned lane) { sum += addresses[lane]; });
  }
  gang.turn->note_poll(sum);
  if (gang.turn->wait_detector) show_to_wait_detector(gang, addresses, bytes);
}

void load(const Gang& gang, const LaneAddresses& addresses, Route route, Shape shape, u32* rows) {
  if (route.coherent) {
    gang.turn->wait_for_earlier_turns();
    note_poll(gang, addresses, shape.bytes);
  }
  if (gang.observers) show_to_observers(gang, addresses, route, rows, {.size = shape.bytes, .reads = true});
  if (gang.ledger) {
    gang.ledger->note_load(gang, addresses, shape.bytes);
    if (gang.ledger->is_spoiled()) return;
  }
  (shape.half == Shape::Half::neither ? kLoadShape : load_half)(gang, addresses, route, shape, rows);
}

void store(const Gang& gang, const LaneAddresses& addresses, Route route, Shape shape, const u32* rows) {
  if (gang.ledger) return gang.ledger->put_off_store(gang, addresses, shape, rows);
  if (route.coherent) gang.turn->wait_for_earlier_turns();
  if (gang.observers) show_to_observers(gang, addresses, route, rows, {.size = shape.bytes, .writes = true});
  gang.turn->note_change();
  (shape.half == Shape::Half::high ? store_high_half : kStoreShape)(gang, addresses, route, shape, rows);
  if (route.coherent) std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace hsarr::isa
