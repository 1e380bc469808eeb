#pragma once

// What a dispatch does to memory that other processes have too, access by access, and what it waits for there.

#include <map>

#include "base/polled_word.h"
#include "base/range.h"
#include "emulator/observers/flaw.h"

namespace hsarr::isa {

// Of neighbouring threads to neighbouring bytes.
struct SharedAccess {
  uint64_t stamp = 0;  // On the machine's steady clock, which orders it among those of all processes.
  uint64_t address = 0, pc = 0;
  std::array<uint32_t, 3> workgroup{};
  uint16_t first_thread = 0;
  uint8_t threads = 0, size_for_each = 0;
  Deed deed = Deed::none;
  bool is_coherent = false;

  Range bytes() const { return Range::of(address, uint64_t{threads} * size_for_each); }
};
HSARR_FIELDS(SharedAccess, stamp, address, pc, workgroup, first_thread, threads, size_for_each, deed, is_coherent);

struct Poll {
  Place place;  // Of the load.
  uint64_t address = 0;
  PolledWord word;
};
HSARR_FIELDS(Poll, place, address, word);

// For a launch that it outlives, and that it keeps to one thread.
class SharedAccessLog {
 public:
  explicit SharedAccessLog(const RangeSet& shared) : shared(shared) {}

  void observe(Launch& launch);
  void watch_polls(Launch& launch);  // This sees every instruction, and is slower.

  const RangeSet& shared;
  std::vector<SharedAccess> accesses;
  std::map<uint64_t, std::string> operations;   // By pc.
  std::map<uint64_t, std::vector<Poll>> polls;  // Those of each workgroup's latest turns.
};

}  // namespace hsarr::isa
