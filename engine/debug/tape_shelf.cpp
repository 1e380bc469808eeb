#include "engine/debug/tape_shelf.h"

#include "hsarr/error.h"

namespace hsarr::engine {

std::optional<Range> TapeShelf::Label::first_written_in(Range range) const {
  const auto next = std::ranges::upper_bound(written, range.begin, {}, [](auto one) { return one.address + one.size; });
  const Range shared = next == written.end() ? Range() : Range::of(next->address, next->size) & range;
  return shared.empty() ? std::nullopt : std::optional(shared);
}

void TapeShelf::start_over() {
  assembler_ = {};
  arrived_ = 0;
  if (is_replaying_again_) return;
  labels_.clear();
  tapes_.clear();
  oldest_kept_ = bytes_ = 0;
}

// The latest are kept, since a failure is at the end.
void TapeShelf::take(isa::TapePart part) {
  const std::shared_ptr<const isa::Tape> tape = assembler_.add(std::move(part));
  if (!tape || tape->course.turns.empty()) return;
  on_tape_(++arrived_);
  const uint64_t operation = tape->course.correlation;
  if (is_replaying_again_) {
    if (tapes_.contains(operation)) tapes_[operation] = tape;
    return;
  }
  labels_.push_back({operation, tape->course.written, tape->new_bytes});
  tapes_[operation] = tape;
  for (bytes_ += tape->new_bytes; bytes_ > budget_ && oldest_kept_ + 1 < labels_.size(); ++oldest_kept_) {
    bytes_ -= labels_[oldest_kept_].bytes;
    tapes_.erase(labels_[oldest_kept_].operation);
  }
}

bool TapeShelf::has(size_t index) const {
  const auto kept = tapes_.find(labels_.at(index).operation);
  return kept != tapes_.end() && kept->second;
}

std::shared_ptr<const isa::Tape> TapeShelf::tape(size_t index, Direction direction) {
  const uint64_t operation = labels_.at(index).operation;
  if (has(index)) return tapes_[operation];
  tapes_.clear();
  uint64_t bytes = 0;
  for (size_t next = index; next < labels_.size() && bytes <= budget_;
       direction == Direction::forward ? ++next : --next) {
    tapes_[labels_[next].operation];
    bytes += labels_[next].bytes;
  }
  is_replaying_again_ = true;
  replay_again_();
  if (!tapes_[operation])
    throw Error("a second replay did not reach that dispatch; `hsarr replay --repeat 5` may say why");
  return tapes_[operation];
}

}  // namespace hsarr::engine
