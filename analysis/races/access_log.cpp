#include "analysis/races/access_log.h"

namespace hsarr::analysis {

void AccessLog::add(uint64_t operation, const KernelAccesses& accesses) {
  entries_.set(operation,
               {ranges_.append(accesses.reads), ranges_.append(accesses.writes), ranges_.append(accesses.atomic_reads),
                ranges_.append(accesses.atomic_writes), accesses.fenced, accesses.time});
}

KernelAccesses AccessLog::accesses_of(const Entry& entry) const {
  const auto list = [&](SpilledVector<Range>::Slice slice) {
    const std::span<const Range> ranges = ranges_[slice];
    return std::vector(ranges.begin(), ranges.end());
  };
  return {list(entry.reads),         list(entry.writes), list(entry.atomic_reads),
          list(entry.atomic_writes), entry.fenced,       entry.time};
}

std::optional<KernelAccesses> AccessLog::find(uint64_t operation) const {
  const Entry* entry = entries_.find(operation);
  return entry ? std::optional(accesses_of(*entry)) : std::nullopt;
}

void AccessLog::for_each(const std::function<void(uint64_t, const KernelAccesses&)>& visit) const {
  entries_.for_each([&](uint64_t operation, const Entry& entry) { visit(operation, accesses_of(entry)); });
}

}  // namespace hsarr::analysis
