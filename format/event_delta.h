#pragma once

// Most events differ from the last one like them by a counter or an address that moved as it did before. Subtracting
// that event, word by word, turns such fields into constants, which zstd then stores in almost no space.

#include <array>
#include <vector>

#include "format/layout.h"

namespace hsarr {

// The words of a chunk of events, each after its EventHeader, and less the last event of its shape and length.
class EventDeltas {
 public:
  void add(std::span<const uint64_t> event, uint32_t shape);
  void clear();

  std::span<const uint64_t> words() const { return std::span(words_).first(size_); }

 private:
  std::vector<uint64_t> words_;  // Grows and never shrinks, so that it is not filled with zeros for each event.
  size_t size_ = 0;
  std::array<std::vector<uint64_t>, layout::kShapes> last_;
};

// Turns such words back into headers and events, in place. False if the headers do not fit the chunk.
bool add_previous_events(std::span<uint64_t> chunk);

}  // namespace hsarr
