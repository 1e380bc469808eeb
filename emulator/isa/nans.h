#pragma once

// Follows NaNs through a workgroup, from the operation that makes one to the store that lets it out. Most are thrown
// away again: division and the maths library make them in branches that they do not take.

#include <optional>
#include <unordered_map>

#include "emulator/isa/ops/memory/addresses.h"

namespace hsarr::isa {

class NanTracker {
 public:
  // Executes a step, and sees what it wrote.
  void execute(const Instruction& step, Gang& gang);

  // Called by the step that is executing, before it writes to these addresses.
  void note_store(const Gang& gang, const LaneAddresses& addresses);

  // Called by a matrix step after it has written the result of the wave at `first_lane`. Any of its inputs may have
  // reached any lane. `words` counts the registers of A, of B, and of the sums.
  void note_product(const Gang& gang, unsigned first_lane, std::array<unsigned, 3> words, bool any_nan_came_in);

 private:
  struct Birth {
    u64 pc = 0;
    std::string_view operation;
    unsigned thread = 0;
    bool is_constant = false;  // Not a birth yet, but it becomes one if v_cndmask chooses it.
  };
  struct Mark {
    u32 value;  // The mark is stale once the register holds something else.
    Birth birth;
  };
  struct Input;

  const Birth* birth_of(const Gang& gang, unsigned index, unsigned lane, u32 value) const;
  const Birth* stored_birth(const Gang& gang, const Operand& data, unsigned dword, unsigned lane) const;
  std::optional<Birth> trace(const Gang& gang, unsigned lane, u32 value, std::span<const Input> inputs) const;
  void note_shared(const Gang& gang);

  const Instruction* step_ = nullptr;
  std::unordered_map<u32, Mark> marks_;  // By register and thread.
  // The first that went to LDS, private memory or another lane. A NaN that comes from there is taken to be this one.
  std::optional<Birth> shared_;
};

}  // namespace hsarr::isa
