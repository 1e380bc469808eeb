#pragma once

// Runs a dispatch from its tape, to any of its instructions. Going back is restoring a checkpoint and running forwards.

#include "emulator/isa/execute/workgroup_image.h"
#include "emulator/playback/tape.h"

namespace hsarr::isa {

// Just before a wave runs an instruction. The waves of one step run it together, so they see the same state.
struct Moment {
  static constexpr u32 kEndOfTurn = UINT32_MAX;

  u64 turn = 0;
  u32 step = 0;
  u32 wave = 0;

  Moment next_wave() const { return {turn, step, wave + 1}; }
  Moment next_step() const { return step == kEndOfTurn ? Moment{turn + 1} : Moment{turn, step + 1}; }
  Moment whole_step() const { return {turn, step}; }
  auto operator<=>(const Moment&) const = default;
};

// One wave at one instruction.
struct Pass {
  Moment moment;
  u64 workgroup = 0;
  u64 pc = 0;
  u64 active = 0;  // EXEC.
  u64 ticks = 0;   // Of the workgroup's clock.
  std::span<const u64> calls;
};

struct Watched {
  Space space = Space::global;
  Range range;
  u64 workgroup = 0;  // For LDS.
};

struct Change {
  size_t watched = 0;  // Which.
  u32 thread = 0;
  Bytes before, after;
};

// What a search looks for. `stops_at` may ask the player for the state before the instruction.
struct Lookout {
  std::function<bool(u64 turn)> wants_turn;
  std::function<bool(const Pass&)> stops_at;
  std::vector<Watched> watched;
  std::function<bool(const Pass&, const Change&)> stops_for;
};

// How a launch's waves start.
struct Beginning {
  u64 pc = 0;
  unsigned wave_size = 64;
  std::array<u32, 3> workgroups{};
  bool scales_stack_pointer = false;  // It counts the private bytes of a whole wave.
};

class Player {
 public:
  // `between_turns` may throw, to give up. Throws Error if the dispatch could not start.
  Player(std::shared_ptr<const Tape> tape, std::function<void()> between_turns);
  ~Player();

  const Course& course() const;
  const Beginning& beginning() const;
  Moment end() const { return {course().turns.size()}; }
  u64 turn() const;  // Where it has come to.

  std::optional<Moment> find_first(Moment from, const Lookout& lookout);
  std::optional<Moment> find_last(Moment before, const Lookout& lookout);
  std::vector<u64> turns_that_may_write(Range range) const;

  // Gives the first and the last wave that are about to run an instruction then, unless it is the end of a turn.
  std::optional<std::pair<u32, u32>> go_to(Moment moment);
  bool ends_as_taped();  // It goes to the end.

  // The state that it has come to.
  const WorkgroupImage* workgroup(u64 index);        // Null before its first turn and after its last.
  std::vector<u64> resident_workgroups() const;      // In order.
  bool read(u64 address, std::span<uint8_t> bytes);  // False if some are not on the tape.

  // For those within the emulator. The workgroup is good for nothing but its kernel.
  void show_turn(u64 turn, Observer& observer);
  Workgroup& stand_in();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hsarr::isa
