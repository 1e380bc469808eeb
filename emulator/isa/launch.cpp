#include "emulator/isa/launch.h"

namespace hsarr::isa {
namespace {

// Grows `range` to cover `next`, if that starts within it or at its end.
bool absorb(AddressRange& range, const AddressRange& next) {
  if (next.address - range.address > range.size) return false;
  range.size = std::max(range.size, next.address + next.size - range.address);
  return true;
}

}  // namespace

void normalise(std::vector<AddressRange>& ranges) {
  std::ranges::sort(ranges, {}, &AddressRange::address);
  size_t kept = 0;
  for (const AddressRange& range : ranges) {
    if (kept == 0 || !absorb(ranges[kept - 1], range)) ranges[kept++] = range;
  }
  ranges.resize(kept);
}

// Merges before the list would grow, so that its size follows the bytes touched and not the number of accesses.
void append_range(std::vector<AddressRange>& ranges, const AddressRange& range) {
  if (!ranges.empty() && absorb(ranges.back(), range)) return;
  if (ranges.size() == ranges.capacity()) {
    normalise(ranges);
    ranges.reserve(std::max<size_t>(2 * ranges.size(), 256));
  }
  ranges.push_back(range);
}

}  // namespace hsarr::isa
