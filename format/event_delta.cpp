#include "format/event_delta.h"

#include <bit>
#include <utility>

namespace hsarr {

void EventDeltas::add(std::span<const uint64_t> event, uint32_t shape) {
  std::vector<uint64_t>& last = last_[shape];
  if (last.size() != event.size()) last.assign(event.size(), 0);
  const size_t start = std::exchange(size_, size_ + 1 + event.size());
  if (size_ > words_.size()) words_.resize(size_ + size_ / 2);

  uint64_t* next = &words_[start];
  *next++ = std::bit_cast<uint64_t>(layout::EventHeader{static_cast<uint32_t>(event.size()), shape});
  for (size_t i = 0; i < event.size(); ++i) next[i] = event[i] - std::exchange(last[i], event[i]);
}

void EventDeltas::clear() {
  size_ = 0;
  for (std::vector<uint64_t>& last : last_) last.clear();
}

bool add_previous_events(std::span<uint64_t> chunk) {
  std::array<std::span<uint64_t>, layout::kShapes> last;
  while (!chunk.empty()) {
    const auto header = std::bit_cast<layout::EventHeader>(chunk[0]);
    if (header.words == 0 || header.words >= chunk.size() || header.shape >= last.size()) return false;
    const std::span event = chunk.subspan(1, header.words);
    const std::span previous = std::exchange(last[header.shape], event);
    if (previous.size() == event.size()) std::ranges::transform(event, previous, event.begin(), std::plus());
    chunk = chunk.subspan(1 + header.words);
  }
  return true;
}

}  // namespace hsarr
