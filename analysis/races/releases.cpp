#include "analysis/races/releases.h"

#include "analysis/races/shadow_memory.h"

namespace hsarr::analysis {

// A kernel is taken to store as it begins and to load as it ends, so that no release is missed.
std::unordered_multimap<uint64_t, Release> late_releases(const SeenAccesses& seen) {
  RangeSet flags;
  std::vector<std::tuple<uint64_t, bool, uint64_t>> moments;  // The time, whether it is an end, and the operation.
  seen.kernels.for_each([&](uint64_t, const KernelAccesses& accesses) {
    for (const Range range : accesses.atomic_reads) flags.add(range);
  });
  const auto has_flag = [&](const std::vector<Range>& ranges) {
    return std::ranges::any_of(ranges, [&](Range range) { return flags.overlaps(range); });
  };
  seen.kernels.for_each([&](uint64_t operation, const KernelAccesses& accesses) {
    if (accesses.atomic_reads.empty() && !has_flag(accesses.writes) && !has_flag(accesses.atomic_writes)) return;
    moments.emplace_back(accesses.time.begin, false, operation);
    moments.emplace_back(accesses.time.end, true, operation);
  });
  std::ranges::sort(moments);

  std::unordered_multimap<uint64_t, Release> releases;
  ShadowMemory shadow(1);
  for (const auto& [time, ends, operation] : moments) {
    const KernelAccesses accesses = seen.kernels.find(operation).value();
    const auto is_no_later = [own = operation](uint64_t other) { return other <= own; };
    for (const Range range : ends ? accesses.atomic_reads : std::vector<Range>()) {
      for (const auto& conflict : shadow.access(operation, range, false, is_no_later))
        releases.emplace(conflict.earlier, Release{operation, conflict.range});
    }
    for (const auto* stores : {&accesses.writes, &accesses.atomic_writes}) {
      for (const Range range : ends ? std::vector<Range>() : *stores) {
        for (const Range flag : flags.within(range)) shadow.access(operation, flag, true, is_no_later);
      }
    }
  }
  return releases;
}

}  // namespace hsarr::analysis
