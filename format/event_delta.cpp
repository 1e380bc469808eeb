#include "format/event_delta.h"

#include <bit>

namespace hsarr {
namespace {

using Words = std::span<uint64_t>;

// Calls visit(event, previous) for each event that has an earlier one of its shape and length.
template <typename Visit>
bool for_each_pair(Words chunk, Visit visit) {
  std::array<Words, layout::kShapes> last;
  while (!chunk.empty()) {
    const auto header = std::bit_cast<layout::EventHeader>(chunk[0]);
    if (header.words == 0 || header.words >= chunk.size() || header.shape >= last.size()) return false;
    const Words event = chunk.subspan(1, header.words);
    if (last[header.shape].size() == event.size()) visit(event, last[header.shape]);
    last[header.shape] = event;
    chunk = chunk.subspan(1 + header.words);
  }
  return true;
}

}  // namespace

void subtract_previous_events(Words chunk) {
  std::vector<std::pair<Words, Words>> pairs;
  for_each_pair(chunk, [&](Words event, Words previous) { pairs.emplace_back(event, previous); });
  // Backwards, so that each previous event is still whole.
  for (auto pair = pairs.rbegin(); pair != pairs.rend(); ++pair) {
    std::ranges::transform(pair->first, pair->second, pair->first.begin(), std::minus());
  }
}

bool add_previous_events(Words chunk) {
  return for_each_pair(
      chunk, [](Words event, Words previous) { std::ranges::transform(event, previous, event.begin(), std::plus()); });
}

}  // namespace hsarr
