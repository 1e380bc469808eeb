#include "capture/memory/changes.h"

namespace hsarr::capture {

void log_write(MemoryLog& log, Allocations& allocations, uint64_t address, ByteView bytes, Writer writer) {
  allocations.find_pointers(bytes);
  log.write(address, bytes, {}, {writer});
}

Range span_of_difference(uint64_t address, ByteView before, ByteView after) {
  const size_t first = std::ranges::mismatch(before, after).in1 - before.begin();
  if (first == before.size()) return {};
  const size_t end = before.rend() - std::mismatch(before.rbegin(), before.rend(), after.rbegin()).first;
  // Whole words, so that a handle that changed only in part is still seen as one.
  return Range{address + first, address + end}.widened(sizeof(uint64_t)) & Range::of(address, before.size());
}

Range log_difference(MemoryLog& log, Allocations& allocations, uint64_t address, ByteView before, ByteView after,
                     Origin origin, bool exact) {
  const Range span = span_of_difference(address, before, after);
  if (span.empty()) return span;
  // A pointer in a packed structure may reach past the span.
  const Range around =
      Range{span.begin - sizeof(uint64_t), span.end + sizeof(uint64_t)} & Range::of(address, after.size());
  allocations.find_pointers(after.subspan(around.begin - address, around.size()));
  before = before.subspan(span.begin - address, span.size());
  after = after.subspan(span.begin - address, span.size());

  Bytes mask(exact ? align_up(after.size(), 8) / 8 : 0);
  for (size_t i = 0; exact && i < after.size(); ++i) mask[i / 8] |= (before[i] != after[i]) << (i % 8);
  log.write(span.begin, after, mask, origin);
  return span;
}

}  // namespace hsarr::capture
