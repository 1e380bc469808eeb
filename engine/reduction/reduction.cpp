#include "engine/reduction/reduction.h"

namespace hsarr::engine {

analysis::Footprint footprint_of(const analysis::KernelAccesses& accesses) {
  analysis::Footprint footprint{accesses.reads, accesses.writes, true};
  std::ranges::copy(accesses.atomic_reads, std::back_inserter(footprint.reads));
  std::ranges::copy(accesses.atomic_writes, std::back_inserter(footprint.reads));  // Most depend on what was there.
  std::ranges::copy(accesses.atomic_writes, std::back_inserter(footprint.writes));
  return footprint;
}

InvestigationOptions asking_for(analysis::Footprints& footprints, Dependencies dependencies) {
  if (dependencies == Dependencies::pointers) return {};
  return {.on_accesses = [&](size_t, uint64_t operation, const analysis::KernelAccesses& accesses) {
    footprints[operation] = footprint_of(accesses);
  }};
}

analysis::Supplies supplies_of(const replay::Result& result) {
  analysis::Supplies supplies;
  for (const auto [event, address, size] : result.supplies) supplies[event].add(Range::of(address, size));
  return supplies;
}

}  // namespace hsarr::engine
