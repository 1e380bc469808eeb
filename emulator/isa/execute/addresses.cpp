#include "emulator/isa/execute/addresses.h"

namespace hsarr::isa {
namespace {

constexpr u32 kLargestStride = 1 << 24;

// Whether, in each group, every value is `stride` more than the one before. If `kSpansGroups`, all start alike too.
template <bool kSpansGroups>
bool is_evenly_spaced(const u32* values, size_t lanes, u32 stride) {
  std::array<u32, kGroup> steps, differences{};
  for (u32 i = 0; i < kGroup; ++i) steps[i] = i * stride;
  for (const u32* group = values; group < values + lanes; group += kGroup) {
    const u32 start = kSpansGroups ? values[0] : group[0];
    HSARR_LANES_ARE_INDEPENDENT
    for (size_t i = 0; i < kGroup; ++i) differences[i] |= group[i] ^ (start + steps[i]);
  }
  u32 any = 0;
  for (const u32 difference : differences) any |= difference;
  return any == 0;
}

void find_stride(LaneAddresses& addresses, size_t lanes) {
  if (addresses.high && is_evenly_spaced<true>(addresses.high, lanes, 0)) {
    addresses.base += u64{addresses.high[0]} << 32;
    addresses.high = nullptr;
  }
  const u32 stride = addresses.low[1] - addresses.low[0];
  const bool is_regular =
      !addresses.high && stride <= kLargestStride && is_evenly_spaced<false>(addresses.low, lanes, stride);
  addresses.stride = is_regular ? stride : LaneAddresses::kIrregular;
}

std::pair<u32, u32> find_extremes(const u32* values, size_t lanes, u32 offset) {
  u32 lowest = ~0U, highest = 0;
  for (const u32* chunk = values; chunk < values + lanes; chunk += kChunk) {
    for (size_t i = 0; i < kChunk; ++i) {
      lowest = std::min(lowest, chunk[i] + offset);
      highest = std::max(highest, chunk[i] + offset);
    }
  }
  return {lowest, highest};
}

const auto kFindExtremes = widest<find_extremes>();
const auto kFindStride = widest<find_stride>();

}  // namespace

LaneAddresses::LaneAddresses(const Gang& gang, u64 base, const u32* low, const u32* high, u32 offset)
    : base(base), low(low), high(high), offset(offset), stride(kIrregular) {
  kFindStride(*this, gang.lanes);
}

AddressRange LaneAddresses::extent(const Gang& gang, u64 bytes) const {
  if (high || !gang.all_active) return {};
  const auto [lowest, highest] = kFindExtremes(low, gang.lanes, offset);
  return {base + lowest, u64{highest - lowest} + bytes};
}

}  // namespace hsarr::isa
