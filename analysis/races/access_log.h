#pragma once

// What each dispatch of a replay read and wrote.

#include <functional>

#include "model/operation_table.h"

namespace hsarr::analysis {

struct KernelAccesses {
  std::vector<Range> reads, writes, atomic_reads, atomic_writes;
  bool fenced = false;
  Range time;  // In which it ran in the replay, on any clock.
};

class AccessLog {
 public:
  void add(uint64_t operation, const KernelAccesses& accesses);
  std::optional<KernelAccesses> find(uint64_t operation) const;
  void for_each(const std::function<void(uint64_t operation, const KernelAccesses&)>& visit) const;

 private:
  struct Entry {
    SpilledVector<Range>::Slice reads, writes, atomic_reads, atomic_writes;
    bool fenced;
    Range time;
  };

  KernelAccesses accesses_of(const Entry& entry) const;

  OperationTable<Entry> entries_;
  SpilledVector<Range> ranges_;
};

}  // namespace hsarr::analysis
