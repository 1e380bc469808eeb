#pragma once

// Who last wrote each byte, and who has read it since.

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "base/range.h"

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

  // Of the readers of a byte that nothing orders among themselves, it keeps only the latest `max_readers`.
  explicit ShadowMemory(size_t max_readers) : max_readers_(max_readers) {}

  // Notes an access, and gives the earlier ones to the same bytes that do not precede it, where either one writes.
  std::vector<Conflict> access(Party party, Range range, bool writes, const Precedes& precedes);

  bool would_conflict_with_write(Range range, const Precedes& precedes) const;

  void forget(Range range);
  void list_parties(std::vector<Party>& parties) const;  // Some more than once.

  // Whether a write met bytes of which it had let readers go.
  bool missed_readers() const { return missed_readers_; }

 private:
  struct Stretch {
    Range range;
    std::optional<Party> writer;
    std::vector<Party> readers;
    size_t next_pruning = 0;  // At this many readers. It doubles, so that a read takes constant time.
    bool lost_readers = false;
  };

  void add_reader(Party party, Range range, const Precedes& precedes);

  size_t max_readers_;
  std::map<uint64_t, Stretch> stretches_;
  bool missed_readers_ = false;
};

}  // namespace hsarr::analysis
