#pragma once

// What the checks inside kernels are asked for, and what they must be told, since a driver knows only of pages. Time is
// counted in correlations: the numbers that dispatch packets carry in their reserved2 field, in order of submission.

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "emulator/isa/launch.h"

namespace hsarr::isa {

enum class Check : uint8_t { bounds, uninit, races, barriers, waits, nan, inf };
inline constexpr std::array kCheckNames{"bounds", "uninit", "races", "barriers", "waits", "nan", "inf"};
using Checks = std::set<Check>;

struct Allocation {
  enum class Kind : uint8_t { vram, host, runtime };  // The last is host memory that holds no results.

  uint64_t address = 0, size = 0;
  Kind kind = Kind::vram;
  bool is_piece = false;  // A pointer to it may rightly go on into its neighbours.
  // The dispatches in [first, end) were submitted while it existed. Those from `first_overlapping` on may have been
  // running.
  uint64_t first = 0, end = UINT64_MAX, first_overlapping = 0;

  bool holds(AddressRange range) const {
    return range.address - address < size && range.size <= size - (range.address - address);
  }
};
HSARR_FIELDS(Allocation, address, size, kind, is_piece, first, end, first_overlapping);

// A change to memory that is no kernel's.
struct Transfer {
  enum class Kind : uint8_t {
    fresh,      // Nothing has written these bytes.
    write,      // They are written, from outside VRAM.
    copy,       // They get those at `source`.
    read_back,  // They leave VRAM, as a result.
    looked_at,  // Some of them do.
  };
  Kind kind = Kind::write;
  AddressRange bytes;
  uint64_t source = 0;
  uint64_t correlation = 0;  // Of the copy, or of the last dispatch that was given them.
};
HSARR_FIELDS(Transfer, kind, bytes, source, correlation);

struct DispatchFacts {
  uint64_t kernarg_size = 0;
  uint64_t transfers_before = 0,
           transfers_by_end = 0;  // How many there had been when it could start, and when it had ended.
  bool only_copies = false;       // It is the runtime's way to make a copy or a fill.
  bool is_hand_written = false;
};
HSARR_FIELDS(DispatchFacts, kernarg_size, transfers_before, transfers_by_end, only_copies, is_hand_written);

// Asks which thread and instruction of a dispatch touch some bytes.
struct Question {
  enum class Wanted : uint8_t { first_read, first_write, last_change };
  AddressRange bytes;
  Wanted wanted = Wanted::first_read;
};
HSARR_FIELDS(Question, bytes, wanted);

struct CheckRequest {
  Checks checks;
  std::vector<Allocation> allocations;  // In the order in which they were made.
  std::vector<Transfer> transfers;
  std::map<uint64_t, DispatchFacts> dispatches;  // If it lists all, others are the runtime's own, and go unchecked.
  std::optional<uint64_t> only_dispatch;         // To be checked.
  std::multimap<uint64_t, Question> questions;   // By dispatch. Those under 0 are for all.

  // The other checks need to know only which dispatches are copies, and a trace may have millions.
  bool lists_all_dispatches() const { return checks.contains(Check::bounds) || checks.contains(Check::uninit); }
};
HSARR_FIELDS(CheckRequest, checks, allocations, transfers, dispatches, only_dispatch, questions);

}  // namespace hsarr::isa
