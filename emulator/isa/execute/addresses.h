#pragma once

// The address of each lane of a memory instruction.

#include "emulator/isa/execute/gang.h"
#include "emulator/isa/execute/memory_view.h"

namespace hsarr::isa {

// Memory is fastest where the addresses of this many lanes are evenly spaced.
constexpr unsigned kGroup = 16;

// Points into rows, usually the address registers themselves.
struct LaneAddresses {
  static constexpr u32 kIrregular = ~0U;

  // `high` may be null.
  LaneAddresses(const Gang& gang, u64 base, const u32* low, const u32* high = nullptr, u32 offset = 0);

  u64 operator[](size_t lane) const { return base + (low[lane] + offset) + (high ? u64{high[lane]} << 32 : 0); }

  // From the lowest to the highest, if all lanes are active and differ only in their low words. Otherwise empty.
  AddressRange extent(const Gang& gang, u64 bytes) const;

  u64 base;
  const u32* low;
  const u32* high;  // Folded into `base` if it is the same in all lanes.
  u32 offset;       // Added to `low`, with wrap-around.
  u32 stride;       // From each lane to the next, within every group.
};

// Storage for addresses that have to be worked out lane by lane.
class Addresses {
 public:
  void set(unsigned lane, u64 address) {
    rows_[0][lane] = address;
    rows_[1][lane] = address >> 32;
  }
  u64 operator[](unsigned lane) const { return rows_[0][lane] | u64{rows_[1][lane]} << 32; }
  LaneAddresses of(const Gang& gang) const { return {gang, 0, rows_[0], rows_[1]}; }

 private:
  Rows<2> rows_;
};

}  // namespace hsarr::isa
