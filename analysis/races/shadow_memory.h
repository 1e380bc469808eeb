#pragma once

// Who last wrote each byte, and who has read it since.

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "format/range.h"

namespace hsarr::analysis {

class ShadowMemory {
 public:
  using Party = size_t;

  struct Conflict {
    Party earlier = 0;
    bool earlier_wrote = false;
    Range range;
  };

  // Of a party in the shadow: whether it is known to come before the access that is being made.
  using Precedes = std::function<bool(Party)>;

  // Notes an access, and gives the earlier ones to the same bytes that do not precede it, where either one writes.
  std::vector<Conflict> access(Party party, Range range, bool writes, const Precedes& precedes);

  void forget(Range range);

 private:
  // Readers that nothing orders among themselves. Beyond this many, the oldest is forgotten.
  static constexpr size_t kMaxReaders = 64;

  struct Stretch {
    Range range;
    std::optional<Party> writer;
    std::vector<Party> readers;
  };
  using Stretches = std::map<uint64_t, Stretch>;

  Stretches::iterator cut_at(uint64_t address);
  void add_reader(Party party, Range range, const Precedes& precedes);

  Stretches stretches_;
};

}  // namespace hsarr::analysis
