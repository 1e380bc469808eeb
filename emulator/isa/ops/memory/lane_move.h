#pragma once

// How a shape's bytes lie in a lane's registers.

#include <cstring>

#include "emulator/isa/decode/semantics.h"
#include "emulator/isa/registers/rows.h"

namespace hsarr::isa {

// `Count` values of type T for each lane, one in each of as many rows. Loads if `Row` can be written, else stores.
template <typename T, unsigned Count, typename RowType>
struct LaneMove {
  using Row = RowType;
  static constexpr size_t kSize = sizeof(T) * Count;
  static constexpr bool kIsWrite = std::is_const_v<Row>;

  static void one(std::byte* memory, Row* lane) {
#pragma GCC unroll 4
    for (size_t i = 0; i < Count; ++i) {
      T value;
      if constexpr (kIsWrite) {
        value = static_cast<T>(lane[i * kRowStride]);
        std::memcpy(memory + i * sizeof value, &value, sizeof value);
      } else {
        std::memcpy(&value, memory + i * sizeof value, sizeof value);
        lane[i * kRowStride] = value;  // NOLINT(bugprone-signed-char-misuse): signed loads extend the sign.
      }
    }
  }

  template <size_t kLanes>
  static void consecutive(std::byte* memory, Row* lanes) {
    HSARR_LANES_ARE_INDEPENDENT
    for (size_t i = 0; i < kLanes; ++i) one(memory + i * kSize, lanes + i);
  }

  // Only for loads.
  template <size_t kLanes>
  static void same(std::byte* memory, Row* lanes) {
#pragma GCC unroll 4
    for (size_t row = 0; row < Count; ++row) {
      u32 value = 0;
      LaneMove<T, 1, u32>::one(memory + row * sizeof(T), &value);
      HSARR_LANES_ARE_INDEPENDENT
      for (size_t i = 0; i < kLanes; ++i) lanes[row * kRowStride + i] = value;
    }
  }
};

// Calls `visit` with the LaneMove of a shape.
template <typename Row>
auto with_lane_move(Shape shape, auto visit) {
  if constexpr (!std::is_const_v<Row>) {
    if (shape.is_signed) return shape.bytes == 1 ? visit(LaneMove<i8, 1, Row>{}) : visit(LaneMove<i16, 1, Row>{});
  }
  // clang-format off
  switch (shape.bytes) {
    case 1: return visit(LaneMove<u8, 1, Row>{});
    case 2: return visit(LaneMove<u16, 1, Row>{});
    case 4: return visit(LaneMove<u32, 1, Row>{});
    case 8: return visit(LaneMove<u32, 2, Row>{});
    case 12: return visit(LaneMove<u32, 3, Row>{});
    default: return visit(LaneMove<u32, 4, Row>{});
  }
  // clang-format on
}

}  // namespace hsarr::isa
