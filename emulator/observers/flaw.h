#pragma once

// What a check inside kernels found.

#include <optional>
#include <string>

#include "emulator/isa/launch.h"

namespace hsarr::isa {

enum class Deed : uint8_t { none, reads, writes, updates };

// A thread at an instruction.
struct Party {
  uint64_t correlation = 0;
  uint64_t kernel_object = 0;
  Place place;
  Deed deed = Deed::none;
};
HSARR_FIELDS(Party, correlation, kernel_object, place, deed);

// What an address was computed from.
struct Pointer {
  uint64_t value = 0;                      // For one that a kernel loaded, the start of its buffer.
  std::optional<uint64_t> kernarg_offset;  // Of an argument.
  uint64_t buffer = 0;                     // Its start; 0 for an argument that is in none.
};
HSARR_FIELDS(Pointer, value, kernarg_offset, buffer);

struct Flaw {
  enum class Kind : uint8_t {
    // Check::bounds
    outside_buffer,
    freed_buffer,
    outside_segment,  // Of LDS or private memory, whose size is `limit`.
    stack_overflow,
    cut_by_descriptor,  // Whose size is `limit`, in a buffer with 4 GiB more.
    // Check::uninit. `party` read the value, and `other` used it.
    unwritten_address,
    unwritten_branch,
    unwritten_result,     // Of `other`, which has no place. It is at `limit`.
    unwritten_read_back,  // No kernel touched it, and `party` has no place.
    // Check::races. `party` writes.
    race,
    lanes_collide,
    not_waited_for,  // Before the barrier that was to order them.
    not_released,
    not_acquired,
    // Check::barriers. `party` is a thread that is missing, at the barrier that `other` reaches.
    left_barrier,
    skipped_barrier,
    other_barrier,  // Here `party` is at its own.
    // Check::waits. `other` is still writing `registers`.
    unwaited_load,
    early_matrix_result,  // It has had `size` of the `limit` wait states.
    // Check::nan and Check::inf. The value was then stored at `address`.
    nan_made,
    nan_came_in,  // From `limit`. `party` loaded it, and `other` computed with it.
    infinity_made,
    // To a Question, whose bytes begin at `limit`.
    answer,
    // The search for races ran out of numbers for its steps.
    too_long,
  };

  Kind kind{};
  Party party;
  std::optional<Party> other;
  Space space = Space::global;
  uint64_t address = 0, size = 0, limit = 0;
  std::optional<Pointer> pointer;
  std::string registers;
  uint64_t count = 1;  // How often these instructions did so in the dispatch. The rest is of the first time.
};
HSARR_FIELDS(Flaw, kind, party, other, space, address, size, limit, pointer, registers, count);

}  // namespace hsarr::isa
