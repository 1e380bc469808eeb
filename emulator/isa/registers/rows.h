#pragma once

// A vector register is a row of lanes that runs across neighbouring waves, so that one loop serves them all.

#include <array>

#include "emulator/isa/numbers.h"
#include "emulator/isa/simd.h"

namespace hsarr::isa {

constexpr unsigned kRowLanes = 256;
// The padding keeps consecutive rows out of each other's cache sets.
constexpr unsigned kRowStride = kRowLanes + 16;
// Loops over lanes go in chunks of the smallest wave.
constexpr unsigned kChunk = 32;

// One bit for each lane of a row.
using LaneMask = std::array<u32, kRowLanes / kChunk>;

template <unsigned Count>
struct alignas(64) Rows {
  std::array<u32, Count * kRowStride> lanes;
  u32* operator[](unsigned row) { return lanes.data() + row * kRowStride; }
  const u32* operator[](unsigned row) const { return lanes.data() + row * kRowStride; }
};

// A 64-bit operand as the two registers that hold it.
struct Words {
  u32 low, high;
};

// The high words of 64-bit values are in the next row.
template <typename T>
T load_lane(const u32* lane) {
  if constexpr (std::is_same_v<T, Words>) {
    return {lane[0], lane[kRowStride]};
  } else if constexpr (sizeof(T) == 8) {
    return from_bits<T>(lane[0] | u64{lane[kRowStride]} << 32);
  } else {
    return from_bits<T>(*lane);
  }
}

template <typename T>
void store_lane(u32* lane, T value) {
  lane[0] = to_bits(value);
  if constexpr (sizeof(T) == 8) lane[kRowStride] = to_bits(value) >> 32;
}

inline void store_lane(u32* lane, Words value) {
  lane[0] = value.low;
  lane[kRowStride] = value.high;
}

// Elements of up to 32 bits that follow one another through a lane's registers. One may straddle two.
inline u32 packed_element(const u32* lane, unsigned index, unsigned bits) {
  const u32* word = lane + index * bits / 32 * kRowStride;
  const unsigned first = index * bits % 32;
  return field(first + bits > 32 ? load_lane<u64>(word) : *word, first, bits);
}

// For registers that start as zero.
inline void add_packed_element(u32* lane, unsigned index, unsigned bits, u32 value) {
  u32* word = lane + index * bits / 32 * kRowStride;
  const unsigned first = index * bits % 32;
  word[0] |= value << first;
  if (first + bits > 32) word[kRowStride] |= value >> (32 - first);
}

inline void fill_chunk(u32* chunk, u32 value) {
  HSARR_LANES_ARE_INDEPENDENT
  for (size_t lane = 0; lane < kChunk; ++lane) chunk[lane] = value;
}

}  // namespace hsarr::isa
