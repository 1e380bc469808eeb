#pragma once

#include <map>
#include <optional>

#include "base/range.h"
#include "base/spilled_vector.h"

namespace hsarr {

// A value for some of a trace's operations, by number. It takes next to no memory while the numbers are dense.
template <typename T>
class OperationTable {
 public:
  void set(uint64_t operation, const T& value) { slots_[slot_for(operation)] = value; }

  const T* find(uint64_t operation) const {
    const Run* run = find_containing(runs_, operation);
    const std::optional<T>* slot = run ? &slots_[run->slot_of(operation)] : nullptr;
    return slot && *slot ? &**slot : nullptr;
  }

  // Calls visit(operation, value), in order.
  void for_each(auto visit) const {
    for (const auto& [first, run] : runs_) {
      for (uint64_t operation = first; operation < run.range.end; ++operation) {
        if (const std::optional<T>& slot = slots_[run.slot_of(operation)]) visit(operation, *slot);
      }
    }
  }

 private:
  static constexpr uint64_t kWidestGap = 16;  // That a run bridges with empty slots.

  struct Run {
    Range range;
    size_t first_slot = 0;

    size_t slot_of(uint64_t operation) const { return first_slot + (operation - range.begin); }
  };

  size_t slot_for(uint64_t operation) {
    if (const Run* run = find_containing(runs_, operation)) return run->slot_of(operation);
    Run* run = runs_.empty() ? nullptr : &runs_.rbegin()->second;
    const bool goes_on = run && run->slot_of(run->range.end) == slots_.size() && operation >= run->range.end &&
                         operation - run->range.end <= kWidestGap;
    if (!goes_on) run = &(runs_[operation] = {{operation, operation}, slots_.size()});
    run->range.end = Range::of(operation, 1).end;
    slots_.grow_to(run->slot_of(operation) + 1);
    return run->slot_of(operation);
  }

  std::map<uint64_t, Run> runs_;
  SpilledVector<std::optional<T>> slots_;
};

}  // namespace hsarr
