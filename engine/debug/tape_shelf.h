#pragma once

// The tapes of one replay's dispatches. It keeps as many as fit its budget, and replays again for one that it has
// dropped.

#include "engine/replay/replayer_process.h"

namespace hsarr::engine {

constexpr uint64_t kDefaultHistoryMib = 2048;

enum class Direction : bool { backward, forward };

class TapeShelf final : public TapeSink {
 public:
  // What is kept of each dispatch in which an instruction ran, in the order in which they ended.
  struct Label {
    uint64_t operation = 0;
    std::vector<isa::AddressRange> written;
    uint64_t bytes = 0;

    std::optional<Range> first_written_in(Range range) const;
  };

  // `replay_again` must give this all the tapes once more. `on_tape` is told how many have come.
  TapeShelf(uint64_t budget, std::function<void()> replay_again, std::function<void(size_t)> on_tape)
      : budget_(budget), replay_again_(std::move(replay_again)), on_tape_(std::move(on_tape)) {}

  void start_over() override;
  void take(isa::TapePart part) override;

  const std::vector<Label>& labels() const { return labels_; }
  bool has(size_t index) const;
  // `direction` says which others will be wanted next. Throws Error if another replay does not get so far.
  std::shared_ptr<const isa::Tape> tape(size_t index, Direction direction);

 private:
  const uint64_t budget_;
  const std::function<void()> replay_again_;
  const std::function<void(size_t)> on_tape_;
  isa::TapeAssembler assembler_;
  std::vector<Label> labels_;
  std::unordered_map<uint64_t, std::shared_ptr<const isa::Tape>> tapes_;  // By operation.
  size_t arrived_ = 0, oldest_kept_ = 0;
  uint64_t bytes_ = 0;
  bool is_replaying_again_ = false;  // Then only the tapes that have a place in `tapes_` are kept.
};

}  // namespace hsarr::engine
